import subprocess

import pytest

from groundqa.errors import Outage
from groundqa_common.settings import ClusterSettings
from groundqa_worker.broker import celery_app, check_broker
from tests.support.redis import RedisServer
from tests.support.requirements import require_program


@pytest.mark.services
def test_tls_accepts_only_a_trusted_certificate_for_that_host(tmp_path):
    certificate, key = tmp_path / "redis.crt", tmp_path / "redis.key"
    request = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=redis -addext subjectAltName=IP:127.0.0.1"
    )
    openssl = [require_program("openssl"), *request.split(), "-out", certificate, "-keyout", key]
    subprocess.run(openssl, check=True, capture_output=True)

    def check(url):
        check_broker(celery_app(ClusterSettings(broker_url=url)))

    with RedisServer(tmp_path, tls=(certificate, key)) as redis:
        trusting = f"{redis.url}?ssl_ca_certs={certificate}"
        check(trusting)
        with pytest.raises(Outage, match=r"self.signed certificate"):
            check(redis.url)
        with pytest.raises(Outage, match="Hostname mismatch"):
            check(trusting.replace("127.0.0.1", "localhost"))
