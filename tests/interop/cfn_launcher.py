"""Runs AWS's `cfn` command offline. Its checks are untouched."""

import os

from rpdk.core import boto_helpers, cli, plugin_registry


def main() -> None:
    # The CLI passes the real STS URL to boto3, which then ignores AWS_ENDPOINT_URL.
    if not hasattr(boto_helpers, "get_service_endpoint"):
        raise SystemExit("this version of the CLI finds STS some other way, and might call AWS")
    endpoint = os.environ["AWS_ENDPOINT_URL"]
    boto_helpers.get_service_endpoint = lambda _service, _region: endpoint
    # `validate` and `test` need a plugin for the project's language to exist, but call nothing on it.
    plugin_registry.PLUGIN_REGISTRY["rust"] = lambda: object
    cli.main()


if __name__ == "__main__":
    main()
