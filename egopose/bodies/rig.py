"""The bones of the baked bodies. At rest a body faces −y, its left is +x, and every bone is unrotated."""

SIDES = ("left", "right")

# Our bone: its parent, then the anny bones whose skin it takes, the first of which gives its position.
_TRUNK = {
    "pelvis": (None, "root", "spine05", "pelvis.L", "pelvis.R"),
    "waist": ("pelvis", "spine04", "spine03"),
    "ribs": ("waist", "spine02"),
    "chest": ("ribs", "spine01"),
    "neck": ("chest", "neck01", "neck02"),
    "head": ("neck", "neck03", "head"),
}
_PAIRED = {
    "eye": ("head", "eye"),
    "clavicle": ("chest", "clavicle", "shoulder01"),
    "shoulder": ("clavicle", "upperarm01", "upperarm02"),
    "elbow": ("shoulder", "lowerarm01"),
    "forearm": ("elbow", "lowerarm02"),
    "wrist": ("forearm", "wrist", *(f"metacarpal{n}" for n in range(1, 5))),
    **{
        f"finger{n}-{link}": (f"finger{n}-{link - 1}" if link > 1 else "wrist", f"finger{n}-{link}")
        for n in range(1, 6)
        for link in range(1, 4)
    },
    "hip": ("pelvis", "upperleg01", "upperleg02"),
    "knee": ("hip", "lowerleg01", "lowerleg02"),
    "ankle": ("knee", "foot"),
    "toe": ("ankle", "toe3-1", *(f"toe{n}-{k}" for n in range(1, 6) for k in range(1, 3 + (n > 1)))),
}

_ALL = _TRUNK | {
    f"{side}_{name}": (
        parent if parent in _TRUNK else f"{side}_{parent}",
        *(f"{source}.{side[0].upper()}" for source in sources),
    )
    for side in SIDES
    for name, (parent, *sources) in _PAIRED.items()
}
BONES = {name: index for index, name in enumerate(_ALL)}
BONE_PARENTS = [BONES[parent] if parent else -1 for parent, *_ in _ALL.values()]
ANNY_SOURCES = [list(dict.fromkeys(sources)) for _, *sources in _ALL.values()]


def pair(name: str) -> list[int]:
    """The left and the right bone of this name."""
    return [BONES[f"{side}_{name}"] for side in SIDES]


def below(name: str) -> list[int]:
    """A bone and all that hang from it."""
    bones = [BONES[name]]
    for index, parent in enumerate(BONE_PARENTS):
        if parent in bones:
            bones.append(index)
    return bones
