"""The names of OPC UA status codes, for messages."""

from asyncua import ua

# The lower half of a status holds flags, such as "constant" or "overflow". They do not change its name (Part 4, 7.39).
CODE_BITS = 0xFFFF_0000


def status_name(status: ua.StatusCode) -> str:
    """Return the standard name of a status or, for a vendor's own code, its severity and number."""
    code = status.value & CODE_BITS
    name = ua.StatusCode(ua.UInt32(code)).name
    return name if getattr(ua.StatusCodes, name) == code else f"{name} (0x{code:08X})"


def is_unknown_node(status: ua.StatusCode) -> bool:
    return status.value & CODE_BITS == ua.StatusCodes.BadNodeIdUnknown


def is_about_a_certificate(code: int) -> bool:
    return status_name(ua.StatusCode(ua.UInt32(code))).startswith("BadCertificate")


def explain_status(status: ua.StatusCode) -> str:
    """Say why the server refused a node."""
    return "the server has no such node" if is_unknown_node(status) else f"the server refuses it: {status_name(status)}"
