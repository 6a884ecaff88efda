"""An example, laid out as the project folder that AWS's `cfn` command expects."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from workspace import Example

LAUNCHER = Path(__file__).with_name("cfn_launcher.py")
RUN_SECONDS = 10 * 60


class CfnProject:
    def __init__(self, example: Example, folder: Path, sts_url: str) -> None:
        self._folder = folder
        self._sts_url = sts_url
        for file in shutil.copytree(example.inputs, folder / "inputs").iterdir():
            # This version of the suite takes every placeholder for a stack export.
            text = file.read_text()
            for name, value in {"partition": "aws", "region": "us-east-1", "account": "123456789012"}.items():
                text = text.replace("{{" + name + "}}", value)
            file.write_text(text)
        self.schema = Path(shutil.copy(example.schema, folder))
        config = {
            "typeName": json.loads(self.schema.read_bytes())["typeName"],
            "language": "rust",
            "runtime": "provided.al2023",
            "entrypoint": "bootstrap",
            "testEntrypoint": "bootstrap",
            "settings": {"protocolVersion": "2.0.0"},
        }
        (folder / ".rpdk-config").write_text(json.dumps(config))

    def cfn(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Runs `cfn` here. Its standard error is merged into its output, which is also printed."""
        # A home of its own, or the CLI would send the user's ~/.cfn-cli/typeConfiguration.json.
        environment = os.environ | {"HOME": str(self._folder), "AWS_ENDPOINT_URL": self._sts_url}
        result = subprocess.run(
            [sys.executable, LAUNCHER, *arguments],
            cwd=self._folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=RUN_SECONDS,
            check=False,
        )
        print(result.stdout)
        return result
