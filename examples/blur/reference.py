import numpy as np


def blur(inputs, attrs):
    image, taps = inputs["image"].astype(float), np.arange(-attrs["radius"], attrs["radius"] + 1)
    weights = np.exp(-(taps**2) / (2 * attrs["sigma"] ** 2))
    for axis in (1, 0):
        shifted = [image.take(np.arange(image.shape[axis]) + tap, axis, mode="clip") for tap in taps]
        image = np.average(shifted, 0, weights)
    return {"blurred": image.round()}
