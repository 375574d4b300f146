import numpy as np
from preprocess import preprocess


def render(path, values):
    defines = {"BITS": str(values["attrs"]["bits"]), "WG_SIZE": f"{values['tunables']['WG_SIZE']}u"}
    opened = []
    return preprocess(path, defines, opened), opened


def matvec(inputs, attrs):
    bits, blocks = attrs["bits"], inputs["weights"]
    quants = (blocks["quants"][..., None] >> np.arange(0, 32, bits)) % 2**bits
    weights = (quants - 2 ** (bits - 1)) * blocks["scale"].astype(float)[..., None, None]
    return {"y": weights.reshape(len(blocks), -1) @ inputs["x"]}


def normalised_error(got, want):
    return np.square(got - want).sum() / np.square(want).sum()
