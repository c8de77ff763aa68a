"""Starts LocalStack on a free loopback port, without Docker or a token."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.services import free_port, get, process, wait_until
from harness.tools import installed

# No setting stops LocalStack from looking up a public name for its own S3, so this gives it the answer.
MAIN = """
from localstack.runtime.main import main
from localstack.utils.aws import aws_stack
aws_stack.CACHE_S3_HOSTNAME_DNS_STATUS = False
main()
"""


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
        # The rest keeps it on loopback.
        "GATEWAY_SERVER": "hypercorn",  # The default server listens on every interface, whatever GATEWAY_LISTEN says.
        "OVERRIDE_IN_DOCKER": "0",  # In a container it would look for Docker's socket, and ping its bridge.
        "DNS_ADDRESS": "0",
        "DISABLE_EVENTS": "1",
        "SKIP_SSL_CERT_DOWNLOAD": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with process([programs / "python", "-c", MAIN], scratch, log, env) as child:
        wait_until(lambda: bool(get(f"http://{address}/_localstack/health")), child, log)
        yield f"http://{address}"
