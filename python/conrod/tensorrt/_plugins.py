"""What scripts call about plugins even if they use none."""

from __future__ import annotations

from typing import NoReturn

from conrod.tensorrt._common import UnavailableError


class IPluginRegistry:
    """Always empty: the standard plugins, such as EfficientNMS_TRT, are operators here."""

    plugin_creator_list = all_creators = ()

    def __getattr__(self, name: str) -> NoReturn:
        raise UnavailableError(
            f"the plugin registry has no {name}: TensorRT's plugins are not loaded\n"
            "  Conrod has its own: see docs/plugins.md"
        )


def get_plugin_registry() -> IPluginRegistry:
    return IPluginRegistry()


def init_libnvinfer_plugins(logger: object, namespace: str = "") -> bool:
    return True
