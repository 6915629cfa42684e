"""What every stage is."""

import msgspec


class Stage(msgspec.Struct, frozen=True, eq=False, tag_field="kind"):
    """One step of a chain. Its tag names it in the model file, and names its template in templates/stages/."""

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    def describe(self) -> str:
        """A few words for the summary; none if the stage is not worth naming."""
        return ""
