"""Arrays: how inputs are made, stored on a device, hashed and compared."""
