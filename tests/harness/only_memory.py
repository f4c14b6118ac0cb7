"""Run in a bundle before runc creates its container. Of all its limits, only that of memory is kept.

With no path, runc puts the container below its own cgroups, and passes over those that are read-only.
"""

import json
import sys
from pathlib import Path

path = Path(sys.argv[sys.argv.index("--bundle") + 1], "config.json")
config = json.loads(path.read_text())
linux = config["linux"]
linux.pop("cgroupsPath", None)
linux["resources"] = {"memory": linux.get("resources", {}).get("memory", {})}
path.write_text(json.dumps(config))
