"""Starts LocalStack on a free loopback port, without Docker or a token."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.services import free_port, get, process, wait_until
from harness.tools import installed


@contextmanager
def running(scratch: Path) -> Iterator[str]:
    """Yields the endpoint of S3, SQS, EventBridge and CloudFormation."""
    programs, address, log = installed("localstack") / "bin", f"127.0.0.1:{free_port()}", scratch / "localstack.log"
    env = {
        "PATH": str(programs),
        "HOME": str(scratch),
        "FILESYSTEM_ROOT": str(scratch),
        "SERVICES": "s3,sqs,events,cloudformation",
        "GATEWAY_LISTEN": address,
        "LOCALSTACK_HOST": address,
        "SQS_ENDPOINT_STRATEGY": "dynamic",
        # The rest keeps it on loopback. In a container it would look for Docker's socket and ping its bridge.
        "OVERRIDE_IN_DOCKER": "0",
        "DNS_ADDRESS": "0",
        "DISABLE_EVENTS": "1",
        "SKIP_SSL_CERT_DOWNLOAD": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with process([programs / "python", "-m", "localstack.runtime.main"], scratch, log, env) as child:
        wait_until(lambda: bool(get(f"http://{address}/_localstack/health")), child, log)
        yield f"http://{address}"
