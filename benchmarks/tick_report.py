"""The size of a ten-minute question's report, and the time it takes. Needs 2 GB of scratch disk."""

import resource
import sys
import tempfile
import time

from groundqa.ticks.report.pages import write_reports
from tests.support.tick_logs import write_long_log

TICKS = 1200
POINTS = 20_000
MAX_BYTES = 50_000_000


def main():
    with tempfile.TemporaryDirectory() as root:
        log = write_long_log(root, TICKS, POINTS)
        log_bytes = sum(path.stat().st_size for path in log.rglob("*"))
        started = time.process_time()
        (report,) = write_reports(log)
        cpu_s = time.process_time() - started
        report_bytes = report.path.stat().st_size
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"log: {TICKS} ticks, {log_bytes / 1e6:.0f} MB")
    print(f"report: {report_bytes / 1e6:.1f} MB, {cpu_s:.1f} s of CPU, {peak_mb:.0f} MB of memory")
    sys.exit(report_bytes >= MAX_BYTES)


if __name__ == "__main__":
    main()
