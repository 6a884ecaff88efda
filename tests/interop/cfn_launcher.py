"""Runs AWS's `cfn` command offline. Its checks are untouched."""

import os
from zipfile import ZipFile

from rpdk.core import boto_helpers, cli, plugin_registry


class Plugin:
    """The plugin for the project's language. `validate` and `test` need one to exist, but call nothing on it."""

    def package(self, _project: object, zip_file: ZipFile) -> None:
        """Adds the function's code under the name that the Go plugin gives it."""
        zip_file.write("handler.zip")


def main() -> None:
    # The CLI passes the real STS URL to boto3, which then ignores AWS_ENDPOINT_URL.
    if not hasattr(boto_helpers, "get_service_endpoint"):
        raise SystemExit("this version of the CLI finds STS some other way, and might call AWS")
    endpoint = os.environ["AWS_ENDPOINT_URL"]
    boto_helpers.get_service_endpoint = lambda _service, _region: endpoint
    plugin_registry.PLUGIN_REGISTRY["rust"] = lambda: Plugin
    cli.main()


if __name__ == "__main__":
    main()
