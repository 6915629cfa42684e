from qcs_embed.cli.shared import Commands


def add_parsers(commands: Commands) -> None:
    pass
