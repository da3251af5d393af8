import cv2
import numpy as np
import pytest
import torch

from egopose.geometry.calibrations import CALIBRATIONS
from egopose.geometry.camera import EquisolidCamera
from egopose.io.calibration import StoredCamera
from egopose.models.framing import Framing
from egopose.prediction import Maps

LENS = CALIBRATIONS["sceneego"]
PLAIN, FOVEATED = Framing("lens", LENS), Framing("lens", LENS, fovea=30)
SIZE = (192, 192)


def test_a_fovea_magnifies_the_middle_of_the_same_field():
    plain, foveated = (framing.camera(LENS, SIZE) for framing in (PLAIN, FOVEATED))
    assert 1.7 < foveated.focal() / plain.focal() < 1.9
    rim = torch.tensor([191.5, 95.5])
    torch.testing.assert_close(foveated.rays(rim), plain.rays(rim))
    assert StoredCamera.of(foveated).camera().fingerprint() == foveated.fingerprint()


@pytest.mark.parametrize("framing", [PLAIN, FOVEATED])
@pytest.mark.parametrize("frame", [(320, 256), (1280, 1024), (1285, 1028)])
@pytest.mark.parametrize("point", [(0.05, 0.1, 1.0), (-1.0, 0.6, 0.4)])
def test_a_spot_lands_where_the_view_projects_it(framing, frame, point):
    source, point = LENS.resized(frame), torch.tensor(point)
    distances = np.linalg.norm(
        np.moveaxis(np.mgrid[: frame[1], : frame[0]][::-1], 0, -1) - source.project(point).numpy(), axis=-1
    )
    spot = (255 * np.exp(-((100 * distances / frame[1]) ** 2) / 2)).astype(np.uint8)
    moments = cv2.moments(framing.framer(source, SIZE)(spot))
    found = [moments[name] / moments["m00"] for name in ("m10", "m01")]
    assert found == pytest.approx(framing.camera(source, SIZE).project(point).tolist(), abs=0.2)


@pytest.mark.parametrize("frame", [(1280, 1024), (1285, 1027)])
def test_fine_detail_does_not_alias_at_a_foveated_rim(frame):
    source = LENS.resized(frame)
    noise = np.random.default_rng(0).integers(0, 256, frame[::-1], np.uint8)
    radii = np.hypot(*(np.mgrid[:192, :192] - 95.5))
    assert FOVEATED.framer(source, SIZE)(noise)[(radii > 80) & (radii < 90)].std() < 0.25 * noise.std()


def test_coarse_maps_fill_the_frames_field_smoothly():
    view, frame = FOVEATED.camera(LENS, (96, 96)), LENS.resized((320, 256))

    def slope(camera):
        return (2 - camera.pixel_rays()[..., 2]).numpy()

    maps = Maps(view, slope(view) < 1.5, scene_depth=slope(view) * FOVEATED.seen(LENS, (96, 96))).through(frame)
    field = frame.within_circle().sees(frame.pixel_rays()).numpy()
    known = maps.scene_depth > 0
    assert maps.depth_with_body is None and not known[~field].any() and known[field].mean() > 0.99
    errors = np.abs(maps.scene_depth - slope(frame))[known]
    assert np.median(errors) < 0.001 and errors.max() < 0.1  # the nearest cell would be 0.005 off, and zeros far more
    assert (maps.mask == (slope(frame) < 1.5)).mean() > 0.995


def test_a_mask_reaches_the_rim_of_the_frame():
    frame = LENS.resized((640, 512))
    everything = Maps(FOVEATED.camera(LENS, SIZE), FOVEATED.seen(LENS, SIZE, margin=1))
    field = frame.within_circle().sees(frame.pixel_rays()).numpy()
    assert (everything.through(frame).mask == field).mean() > 0.998


@pytest.mark.parametrize("source", [LENS.resized((640, 512)), EquisolidCamera.create((640, 512), 165, 220)])
def test_a_model_that_crops_gets_maps_through_its_own_lens(source):
    framing, view = Framing("central_square", LENS), LENS.central_square().resized((64, 64))
    found = framing.map(source.pixel_rays()[..., 0].numpy(), source, source, view.size)
    assert np.abs(found - view.pixel_rays()[..., 0].numpy())[12:-12, 12:-12].max() < 0.01
