"""check on a real detector, as TensorFlow exported it."""

import conrod
from benchmarks import detectors


def test_check_finds_what_stopped_the_detector_in_each_release():
    def refused(release):
        found = conrod.check(detectors.ssd(), target=f"tensorrt-{release}").findings
        return {each.op_type for each in found if each.kind == "refused"}

    assert refused("7.2") >= {None, "NonMaxSuppression", "NonZero", "TopK"}  # None: the uint8 input
    assert refused("8.5") - refused("8.6") == {"TopK"}
    assert conrod.check(detectors.ssd_batched_nms(), target="tensorrt-10")
    assert not conrod.check(detectors.ssd_batched_nms(), target="tensorrt-11")
