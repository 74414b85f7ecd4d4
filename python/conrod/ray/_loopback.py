"""Keeps the one listener on loopback for which Ray has no setting."""

from __future__ import annotations

import importlib
import ipaddress

import ray


def confine_replica() -> None:
    """Call it in a deployment's constructor.

    Once that returns, Ray Serve opens a gRPC port for calls between replicas, on every interface
    even if the node is on loopback. The tests look at every listener, in case Ray moves this.
    """
    address = ray.util.get_node_ip_address()
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return
    replica = importlib.import_module("ray.serve._private.replica")
    add_port = getattr(replica, "add_port_to_grpc_server", None)
    if parsed.is_loopback and add_port is not None:
        host = f"[{address}]" if parsed.version == 6 else address
        vars(replica)["add_port_to_grpc_server"] = lambda server, _: add_port(server, f"{host}:0")
