"""What scripts call about plugins even if they use none."""

from __future__ import annotations

from typing import NoReturn

from conrod._plugin import load_plugin
from conrod.tensorrt._common import UnavailableError


class IPluginRegistry:
    """It lists nothing: the standard plugins, such as EfficientNMS_TRT, are operators here."""

    plugin_creator_list = all_creators = ()

    def load_library(self, plugin_path: str) -> object:
        """Loads a library of Conrod's plugins. One of TensorRT's gets the way to port it."""
        load_plugin(plugin_path)
        return object()

    def __getattr__(self, name: str) -> NoReturn:
        raise UnavailableError(
            f"the plugin registry has no {name}: TensorRT's plugins are not loaded\n"
            "  Conrod has its own: see docs/plugins.md"
        )


def get_plugin_registry() -> IPluginRegistry:
    return IPluginRegistry()


def init_libnvinfer_plugins(logger: object, namespace: str = "") -> bool:
    return True
