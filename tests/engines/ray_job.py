"""Starts a Ray that makes no request to anything but itself, and runs the example on it."""

import os
import sys
import tempfile
from pathlib import Path

os.environ |= {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Takes 127.0.0.1 as its address, where it would ask for the route to a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Without these, Ray Train asks Google's metadata server on any machine.
    "TPU_NAME": "none",
    "TPU_WORKER_ID": "0",
    "RAY_enable_gpu_metrics_collection": "0",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def main(folder, out):
    import numpy as np
    import ray
    import ray_cluster
    from ray._private import accelerators, node

    import feedline as fl

    # That server asks three clouds' metadata servers, even with no dashboard and no reporting.
    assert hasattr(node.Node, "start_api_server")
    node.Node.start_api_server = lambda *arguments, **options: None
    # An accelerator whose count is given is not looked for.
    none = {name: 0 for name in accelerators.get_all_accelerator_resource_names() if name != "GPU"}
    # A short path, since it will hold sockets.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as session:
        ray.init(
            "local",
            num_cpus=2,
            num_gpus=0,
            resources=none,
            object_store_memory=100 << 20,
            include_dashboard=False,
            _temp_dir=session,
        )
        ray.cloudpickle.register_pickle_by_value(ray_cluster)
        source = fl.ImageFolder(folder)
        rows = ray_cluster.decode(source).take_batch(len(source))
        np.savez(out / "result.npz", **rows, **ray_cluster.fit(source, str(out)))
        ray.shutdown()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
