import numpy as np


def cull(inputs, attrs):
    corner, size, viewport = inputs["sprites"]["corner"], inputs["sprites"]["size"], attrs["viewport"]
    extent = np.minimum(corner + size, viewport[2:]) - np.maximum(corner, viewport[:2])
    ids = np.flatnonzero((extent > 0).all(axis=1))
    unused = (0, len(corner) - len(ids))
    return {
        "visible": {"count": len(ids), "ids": np.pad(ids, unused)},
        "areas": np.pad(extent[ids].prod(axis=1), unused),
    }


def by_sprite(outputs):
    ids, areas = outputs["visible"]["ids"], outputs["areas"]
    order = np.argsort(ids[: outputs["visible"]["count"]])
    ids[: len(order)], areas[: len(order)] = ids[order], areas[order]
    return outputs
