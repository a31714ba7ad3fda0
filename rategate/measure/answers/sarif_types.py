"""The parts of SARIF 2.1.0 that rategate reads."""

from typing import Any

from msgspec import Struct


class Message(Struct, frozen=True):
    text: str | None = None
    markdown: str | None = None
    id: str | None = None
    arguments: tuple[str, ...] = ()


class Component(Struct, frozen=True):
    name: str = ""
    index: int = -1
    guid: str = ""
    taxa: tuple["Reference", ...] = ()


class Reference(Struct, frozen=True, rename="camel"):
    id: str = ""
    index: int = -1
    guid: str = ""
    tool_component: Component = Component()


class Relationship(Struct, frozen=True):
    target: Reference = Reference()
    kinds: tuple[str, ...] = ("relevant",)


class Configuration(Struct, frozen=True):
    level: str | None = None
    rank: float | None = None


class Override(Struct, frozen=True):
    descriptor: Reference = Reference()
    configuration: Configuration = Configuration()


class Origin(Struct, frozen=True, rename="camel"):
    invocation_index: int = -1


class Rule(Struct, frozen=True, rename="camel"):
    id: str = ""
    guid: str = ""
    message_strings: dict[str, Message] | None = None
    default_configuration: Configuration = Configuration()
    relationships: tuple[Relationship, ...] = ()
    properties: dict[str, Any] | None = None


class Driver(Struct, frozen=True):
    guid: str = ""
    rules: list[Rule] | None = None


class Tool(Struct, frozen=True):
    driver: Driver = Driver()
    extensions: tuple[Driver, ...] = ()


class Suppression(Struct, frozen=True):
    status: str = "accepted"


class Address(Struct, frozen=True):
    uri: str | None = None
    index: int = -1


class Artifact(Struct, frozen=True):
    location: Address = Address()


class Region(Struct, frozen=True, rename="camel"):
    start_line: int | None = None
    end_line: int | None = None


class Physical(Struct, frozen=True, rename="camel"):
    artifact_location: Address = Address()
    region: Region = Region()


class Location(Struct, frozen=True, rename="camel"):
    physical_location: Physical = Physical()


class Result(Struct, frozen=True, rename="camel"):
    message: Message = Message()
    rule_id: str = ""
    rule_index: int = -1
    rule: Reference = Reference()
    kind: str = "fail"
    level: str | None = None
    rank: float | None = None
    locations: tuple[Location, ...] = ()
    provenance: Origin = Origin()
    baseline_state: str = "new"
    suppressions: list[Suppression] | None = None
    taxa: tuple[Reference, ...] = ()
    properties: dict[str, Any] | None = None


class Notification(Struct, frozen=True):
    level: str = "warning"
    message: Message = Message()


class Invocation(Struct, frozen=True, rename="camel"):
    execution_successful: bool = True
    rule_configuration_overrides: tuple[Override, ...] = ()
    exit_signal_name: str = ""
    process_start_failure_message: str = ""
    tool_execution_notifications: tuple[Notification, ...] = ()
    tool_configuration_notifications: tuple[Notification, ...] = ()


class Run(Struct, frozen=True):
    results: list[Result] | None = None
    tool: Tool = Tool()
    invocations: tuple[Invocation, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    taxonomies: tuple[Component, ...] = ()


class Log(Struct, frozen=True):
    runs: list[Run]
