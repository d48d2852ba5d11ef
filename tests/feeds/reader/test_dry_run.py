from rich.console import Console

from roadice.feeds.reader.dry_run import build_dry_run_report, generate_mapping_toml
from roadice.feeds.schema.mapping import load_mapping

EXPORT = """Station,Time,"Road temp (°F)",Zustand,wind speed mph,[bold]volts
[red]A,13/01/2024 10:00,23,1,10,12
[red]A,14/01/2024 11:00,32,0,-99,12
[red]A,soon,32,0,1,12
"""
TOML = 'missing = [-99]\nstate_codes = { 0 = "dry", 1 = "ice" }\n[columns]\nsurface_state = "Zustand"'


def test_report_shows_summary_and_equivalent_mapping(read_batch, write_file):
    batch = read_batch(EXPORT, toml=TOML)
    console = Console(width=120, record=True)
    console.print(
        build_dry_run_report([batch], load_mapping(write_file(TOML, "mine.toml"), timezone="UTC")), soft_wrap=True
    )
    output, mapping = console.export_text().split("A mapping to start from:")
    for expected in (
        "Period: 2024-01-13 10:00 to 2024-01-14 11:00 UTC",
        "[red]A 2 2024-01-13 10:00",
        "Road temp (°F) surface_temp_c °F 2 -5 to 0",
        "Zustand surface_state 2 dry to ice",
        "[bold]volts ignored: unknown header",
        "1 rows rejected: no readable time (first: export0.csv, line 4, 'soon')",
        "stations with no position, whose readings are kept until they have one: [red]A",
    ):
        assert expected in " ".join(output.split())
    assert 'date_order = "dmy"' in mapping
    assert read_batch(EXPORT, toml=mapping, timezone=None).readings == batch.readings


def test_generated_mapping_has_comments_and_escapes_headers(read_batch, write_file):
    toml = 'state_codes = { "1.5" = "ice" }\n[columns]\ngrip = { column = \'a "b" \\ 路\', missing = [9] }'
    export = 'station,time,road temp,"a ""b"" \\ 路"\nA,2024-01-14 10:00,1,0.5\n'
    batch = read_batch(export, toml=toml)
    text = generate_mapping_toml(batch.report, load_mapping(write_file(toml, "mine.toml")))
    (line,) = (line for line in text.splitlines() if line.startswith("surface_temp_c"))
    assert line.endswith("# assumed unit")
    assert load_mapping(write_file(text, "generated.toml")).state_codes == {"1.5": "ice"}
    assert read_batch(export, toml=text).readings == batch.readings
