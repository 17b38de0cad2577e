"""Noticing that an H.264 stream has lost a packet, which FFmpeg would smear over in silence."""

from collections.abc import Iterable

_SLICE, _KEY_SLICE, _SEQUENCE_SET = 1, 5, 7
_PLAIN_PROFILES = (66, 77, 88)  # those that state no chroma format
_HEADER_BYTES = 32


class _Bits:
    def __init__(self, unit: bytes) -> None:
        header = unit[1:_HEADER_BYTES].replace(b"\0\0\3", b"\0\0")
        self._left = "".join(f"{byte:08b}" for byte in header)

    def fixed(self, count: int) -> int:
        taken, self._left = self._left[:count], self._left[count:]
        return int(taken or "0", 2)

    def golomb(self) -> int:
        return self.fixed(2 * max(self._left.find("1"), 0) + 1) - 1


class FrameCounter:
    """Follows frame_num, which goes up by one after each picture that others lean on."""

    def __init__(self) -> None:
        self._bits = 0  # of frame_num; none while unknown
        self._latest = 0

    def has_gap(self, units: Iterable[tuple[int, bytes]]) -> bool:
        """Whether a picture is missing before this packet, given as its NAL units and types."""
        for kind, unit in units:
            if kind == _SEQUENCE_SET:
                self._bits = _frame_num_bits(_Bits(unit))
            elif kind in (_SLICE, _KEY_SLICE) and self._bits:
                bits = _Bits(unit)
                for _ in ("first_mb_in_slice", "slice_type", "pic_parameter_set_id"):
                    bits.golomb()
                number = bits.fixed(self._bits)
                step = (number - self._latest) % (1 << self._bits)
                if unit[0] & 0x60:  # a reference picture
                    self._latest = number
                return kind == _SLICE and step > 1
        return False


def _frame_num_bits(bits: _Bits) -> int:
    profile = bits.fixed(24) >> 16
    bits.golomb()  # the set's id
    if profile not in _PLAIN_PROFILES:
        has_planes = bits.golomb() == 3 and bits.fixed(1)
        for _ in ("luma depth", "chroma depth"):
            bits.golomb()
        if bits.fixed(2) & 1 or has_planes:  # scaling lists or colour planes come first
            return 0
    count = bits.golomb() + 4
    return count if 4 <= count <= 16 else 0
