"""A Kubernetes device plugin that offers made-up devices. It writes its few protobuf messages by hand."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

REGISTRY = Path("/var/lib/kubelet/device-plugins/kubelet.sock")


def message(*fields):
    """Of texts or messages, numbered from 1."""
    encoded = b""
    for number, field in enumerate(fields, 1):
        value = field.encode() if isinstance(field, str) else field
        assert len(value) < 128, "the length must fit one byte"
        encoded += bytes([number << 3 | 2, len(value)]) + value
    return encoded


class DevicePlugin:
    """Use it in a with statement."""

    def __init__(self, resource, ids):
        self.resource = resource
        self.ids = ids
        self.socket = resource.replace("/", "-") + ".sock"
        self.server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", {
            "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda *_: message()),
            "Allocate": grpc.unary_unary_rpc_method_handler(lambda *_: message(message())),
            "ListAndWatch": grpc.unary_stream_rpc_method_handler(self.list_and_watch),
        })])

    def list_and_watch(self, _, call):
        ended = threading.Event()
        if call.add_callback(ended.set):
            yield b"".join(message(message(each, "Healthy")) for each in self.ids)
            ended.wait()

    def __enter__(self):
        self.server.add_insecure_port(f"unix:{REGISTRY.with_name(self.socket)}")
        self.server.start()
        with grpc.insecure_channel(f"unix:{REGISTRY}") as kubelet:
            register = kubelet.unary_unary("/v1beta1.Registration/Register")
            register(message("v1beta1", self.socket, self.resource), timeout=120, wait_for_ready=True)
        return self

    def __exit__(self, *_):
        self.server.stop(None).wait()
