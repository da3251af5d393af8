"""Small copies of the public downloads' layouts, with their quirks, filled with rendered frames."""

import json
import pickle

import cv2
import numpy as np
import OpenEXR
import scipy.io

from egopose.io.images import write_image


def dump(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(content, protocol=2))


def blender_exr(path, depth):
    """Three channels, and a huge value where there is no surface."""
    path.parent.mkdir(parents=True, exist_ok=True)
    channels = {name: np.where(depth > 0, depth, 1e10).astype(np.float32) for name in "RGB"}
    OpenEXR.File({"type": OpenEXR.scanlineimage}, channels).write(str(path))


def sceneego(root, samples):
    """In each sequence, mocap frame 100 is image 7. Image 8 has no pose, and image 9 is missing."""
    train, test = root / "SceneEgo_train/train", root / "SceneEgo_test/SceneEgo_test"
    for place, folder in enumerate([train / "diogo1", train / "jian1", train / "pranay2", test / "diogo1"]):
        entries = []
        for step, sample in enumerate(samples[5 * place : 5 * place + 5]):
            stem = f"img_{7 + step:06d}"
            entries.append({"ext_id": np.int64(100 + step), "ego_pose_gt": None if step == 1 else sample.joints})
            if step != 2:
                write_image(folder / f"imgs/{stem}.jpg", sample.image)
                blender_exr(folder / f"rendered/depths/{stem}/Image0001.exr", sample.scene_depth)
        dump(folder / "local_pose_gt.pkl", entries[::-1])
        (folder / "syn.json").write_text(json.dumps({"ego": 7, "ext": 100}))
        (folder / "imgs/._img_000007.jpg").write_bytes(b"resource fork")


def egogta(root, samples):
    """Three sequences of eleven frames, so that 10.pkl sorts before 2.pkl. Frame 3 has no pose file."""
    for place in range(3):
        name = f"2020-05-2{place}-13-54-43"
        for number, sample in enumerate(samples[11 * place : 11 * place + 11]):
            folder, stem = root / "EgoGTA/EgoGTAImages" / name, f"{number:06d}"
            write_image(folder / f"img/{stem}.png", sample.image)
            write_image(
                folder / f"seg/{stem}.png", np.uint8(np.where(sample.mask[..., None], (255, 0, 0), (255, 255, 0)))
            )
            blender_exr(folder / f"depth/{stem}/Image0001.exr", sample.depth_with_body)
            blender_exr(root / f"EgoGTAImages_no_body/{name}/depth/{stem}/Image0001.exr", sample.scene_depth)
            if number != 3:
                dump(root / f"EgoGTA_network_input/{name}/{number}.pkl", {"joint_3d_local": sample.joints})


PW_SEQUENCES = ("ayush/kitchen2", "ayush/out", "chao/out")


def egopw(root, samples):
    """In each sequence, image 1 has a NaN pose and image 2 is missing. One pickle holds the author's paths."""
    for place, name in enumerate(PW_SEQUENCES):
        folder, entries = root / "EgoPW_dataset_release" / name, []
        for number, sample in enumerate(samples[5 * place : 5 * place + 5]):
            file = f"img_{number:06d}.jpg"
            pose = {"optimized_local_pose": sample.joints * (np.nan if number == 1 else 1)}
            entries.append(pose | ({"image_name": file} if place else {"image_path": f"/storage/run7/{file}"}))
            if number != 2:
                write_image(folder / "imgs" / file, sample.image)
        dump(folder / "pseudo_gt.pkl", entries[::-1])


def egopw_scene(root, samples, scale=1.0):
    """EgoPW lies beside it. Two of its sequences have depth, for all images but number 4."""
    egopw(root.parent / "egopw", samples)
    for place, name in enumerate(PW_SEQUENCES[:2]):
        folder = root / "EgoPW-Scene" / name
        for number, sample in enumerate(samples[5 * place : 5 * place + 4]):
            blender_exr(folder / f"rendered/depths/img_{number:06d}/Image0001.exr", sample.scene_depth / scale)
        (folder / "scale.json").write_text(json.dumps([{"x1": [0, 0, 0], "x2": [0, 2, 0], "real": 2 * scale}]))


def in_studio(joints):
    return joints[:, [1, 2, 0]] + (3.0, 1.0, -2.0)


def globalegomocap(root, samples):
    """jian1 is trimmed and lacks image 1; jian3 is the untrimmed recording."""
    top = root / "TestDataset_EgocentricGlobalPose"
    for name, first, own in (("jian1", 0, samples[:4]), ("jian3", 557, samples[4:8])):
        dump(top / name / f"{name}.pkl", np.array([in_studio(sample.joints) for sample in own]))
        for number, sample in enumerate(own, first):
            if number != 1:
                write_image(top / name / f"imgs/img_{number:06d}.jpg", sample.image)
    for number in (0, 1900):
        write_image(top / f"jian3/imgs/img_{number:06d}.jpg", samples[-1].image)


def mo2cap2(root, samples):
    """Millimetres, with a surplus row. weipeng_studio lacks its second image."""
    for name, first, images, labels, own in (
        ("weipeng_studio", 387, "weipeng_studio", "", samples[:5]),
        ("olek_outdoor", 158, "olek_outdoor/imgs", "olek_outdoor", samples[5:10]),
    ):
        for number, sample in enumerate(own[:-1], first):
            if number != 388:
                write_image(root / images / f"frame_c_0_f_{number:04d}.png", sample.image)
        scipy.io.savemat(root / labels / f"{name}_gt.mat", {"pose_gt": [1000 * in_studio(s.joints) for s in own]})


def nyu(root, samples):
    """A wall 2 m ahead: 8 bits over 10 m to train, and millimetres to test."""
    rooms = ("kitchen_0001a_out", "kitchen_0001b_out", "office_0002_out", "study_0003_out")
    pairs = {
        "train": [(f"nyu2_train/{room}/{n}.jpg", f"nyu2_train/{room}/{n}.png") for room in rooms for n in (1, 2)],
        "test": [(f"nyu2_test/{n:05d}_colors.png", f"nyu2_test/{n:05d}_depth.png") for n in range(2)],
    }
    images = iter(samples)
    for split, code in (("train", np.uint8(51)), ("test", np.uint16(2000))):
        for image, depth in pairs[split]:
            write_image(root / "data" / image, cv2.resize(next(images).image, (640, 480)))
            write_image(root / "data" / depth, np.full((480, 640), code))
        (root / f"data/nyu2_{split}.csv").write_text("".join(f"data/{a},data/{b}\n" for a, b in pairs[split]))


def lip(root, samples):
    """Images of many sizes, in which the body is labelled as a left arm."""
    for place, sample in enumerate(samples[:8]):
        side, stem, crop = "train" if place < 6 else "val", f"{place // 2}_{place}", np.s_[:, 10 * place :]
        write_image(root / f"lip/TrainVal_images/{side}_images/{stem}.jpg", sample.image[crop])
        write_image(root / f"lip/TrainVal_parsing_annotations/{side}_segmentations/{stem}.png", 14 * sample.mask[crop])
