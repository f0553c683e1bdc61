"""Finding and opening devices, and the plain data that describes work for one."""
