def prefix_sum(inputs, attrs):
    sums = inputs["values"].cumsum(dtype="uint32")
    return {"sums": sums if attrs["inclusive"] else sums - inputs["values"]}
