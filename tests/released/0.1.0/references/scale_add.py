def scale_add(inputs: dict, attrs: dict) -> dict:
    return {"y": attrs["k"] * inputs["x"] + 1}
