"""The cameras of the public data sets, from the SceneEgo authors' calibrations."""

from egopose.geometry.camera import Camera, EquisolidCamera
from egopose.geometry.fisheye import FisheyeCamera

_FRAME = (1280, 1024)
_CAMERA_TO_WORLD = (
    *(-292.4126419694919, 0.0, 1.075613595858202e-3, 2.072664555244253e-7),
    *(4.493499097653669e-10, -1.192028310212584e-15, -1.822337421183959e-17),
)
_WORLD_TO_CAMERA = (
    *(478.5893205484341, 350.371582898077, 79.00065565120241, 62.28794005673283),
    *(32.64466851189552, 15.68380500967838, 7.766879336977007, 2.190791369989537),
    *(-0.1084229689289942, -0.1903842667463734, -0.02776267870029922),
)

CALIBRATIONS: dict[str, Camera] = {
    "sceneego": FisheyeCamera.create(_FRAME, (614.93216999, 527.53465649), _CAMERA_TO_WORLD, _WORLD_TO_CAMERA),
    "globalegomocap": FisheyeCamera.create(
        _FRAME, (659.7087109684564, 530.0556618148025), _CAMERA_TO_WORLD, _WORLD_TO_CAMERA
    ),
    "egogta": EquisolidCamera.create(_FRAME, focal=360.0),
}
