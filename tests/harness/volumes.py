"""A default StorageClass backed by a fixed pool of volumes, in place of a provisioner."""

from pathlib import Path

# A volume is never reused, so a new claim always gets an empty directory.
POOL_SIZE = 128
_STORAGE_CLASS = "standard"


def create_volume_pool(node_root: Path) -> dict:
    """Make the directories on the node, and return the objects that offer them to claims."""
    storage_class = {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {
            "name": _STORAGE_CLASS,
            "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
        },
        "provisioner": "kubernetes.io/no-provisioner",
        "allowVolumeExpansion": True,
    }
    volumes = [_create_volume(node_root, f"volume-{number}") for number in range(POOL_SIZE)]
    return {"apiVersion": "v1", "kind": "List", "items": [storage_class, *volumes]}


def _create_volume(node_root: Path, name: str) -> dict:
    path = f"var/lib/volumes/{name}"
    (node_root / path).mkdir(parents=True)
    # The kubelet does not apply fsGroup to a hostPath volume.
    (node_root / path).chmod(0o777)
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {
            "storageClassName": _STORAGE_CLASS,
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Ti"},
            "hostPath": {"path": f"/{path}", "type": "Directory"},
        },
    }
