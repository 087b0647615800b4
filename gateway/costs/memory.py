"""glibc keeps what each thread has freed, which after a few large calls is more than the gateway needs in all."""

import ctypes

# As in <malloc.h>.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGE_BYTES = 1 << 20
_libc = ctypes.CDLL(None)
_is_glibc = hasattr(_libc, "malloc_trim")


def never_keep_large_blocks() -> None:
    """By default, once glibc has freed a block of up to 32 MB, it keeps all later ones of that size."""
    if _is_glibc:
        _libc.mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
        _libc.mallopt(_M_TRIM_THRESHOLD, 4 * _LARGE_BYTES)


def give_back() -> None:
    if _is_glibc:
        _libc.malloc_trim(0)
