"""The real client against a server on loopback."""

import logging
import socket
import threading
import traceback

import pandas as pd
import pytest
from click.testing import CliRunner
from pymatgen.core import Element

from periodic_cm.cli import main
from periodic_cm.datasets import fetch_materials_project
from periodic_cm.io import InputError, materials_project, read_table
from periodic_cm.io.materials_project import DownloadError

from .mp_server import KEY, VERSION, Server
from .samples import assert_same, triclinic


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Point every default at the stand-in, and let no other address be looked up."""
    settings = pytest.importorskip("mp_api.client.core.settings").MAPI_CLIENT_SETTINGS
    with Server() as server:
        look_up = socket.getaddrinfo

        def only_ours(host, port, *args, **kwargs):
            if (host, port) != server.server_address:
                pytest.fail(f"the client tried to reach {host}:{port}")
            return look_up(host, port, *args, **kwargs)

        monkeypatch.setattr(socket, "getaddrinfo", only_ours)
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("MP_API_KEY", KEY)
        monkeypatch.setenv("MP_API_ENDPOINT", server.address)
        monkeypatch.setattr(settings, "ENDPOINT", server.address)
        monkeypatch.setattr(settings, "BACKOFF_FACTOR", 0)
        monkeypatch.setattr(materials_project, "PAGE_SIZE", 10)
        monkeypatch.setattr(materials_project, "IDS_PER_REQUEST", 4)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_pages_give_the_bundled_columns(server, mp3938, caplog):
    frame = fetch_materials_project()
    assert [query.get("_skip") for query in server.queries] == [None, "10", "20"]
    assert frame.dtypes.equals(mp3938.dtypes)
    assert frame.material_id.tolist() == [f"mp-{number}" for number in range(100, 124) if number != 106]
    assert frame.iloc[2].drop("structure").tolist() == ["mp-102", "NaCl", -0.2, 0.2]
    assert_same(frame.structure[3], triclinic(3))
    assert (frame.attrs["database_version"], frame.attrs["missing_energies"]) == (VERSION, 1)
    assert "dropped 1" in caplog.text


@pytest.mark.parametrize(
    ("filters", "numbers"),
    [
        ({"elements": "li, Fe", "max_e_above_hull": 0}, [3, 9, 15, 21]),
        ({"exclude_elements": ["O"]}, [2, 10, 14, 18, 22]),
        ({"exclude_elements": [*(Element.from_Z(z).symbol for z in range(30, 100)), "O"]}, [2, 10, 14, 18, 22]),
        ({"elements": [Element.from_Z(z).symbol for z in range(1, 40)]}, []),
        ({"min_sites": 3, "max_sites": 3}, [1, 5, 9, 13, 17, 21]),
        ({"elements": ["U"], "count": 3}, []),
    ],
)
def test_filters(filters, numbers):
    assert fetch_materials_project(**filters).material_id.tolist() == [f"mp-{100 + number}" for number in numbers]


def test_a_sample_is_seeded_and_downloads_only_its_structures(server):
    first, again, other = (fetch_materials_project(count=6, seed=seed).material_id.tolist() for seed in (0, 0, 1))
    assert len(set(first)) == 6
    assert first == again != other
    assert all("material_ids" in query for query in server.queries if "structure" in query["_fields"])


def test_gnome_comes_only_when_asked_for_and_is_marked():
    for count in (None, 26):
        frame = fetch_materials_project(include_gnome=True, count=count)
        assert frame.gnome.tolist() == [False] * 23 + [True] * 3
    assert frame.material_id[:23].tolist() == fetch_materials_project(count=26).material_id.tolist()


def test_a_passing_rate_limit_is_retried(server):
    server.faults = [None, 429, 429]
    assert len(fetch_materials_project()) == 23


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        ([401], "refused the key"),
        ([422], "refused the query"),
        ([429] * 9, "limiting the rate"),
        ([None, 500], "status code 500"),
        ([None, "cut"], "check the connection"),
        ([None, "short"], "incomplete: 23 of 24"),
        ([None, "overlap"], "incomplete: 23 of 24"),
        (["html"], "failed"),
    ],
)
def test_failures_name_the_cause_and_never_the_key(server, caplog, faults, cause):
    server.faults = faults
    with caplog.at_level(logging.DEBUG), pytest.raises(DownloadError, match=cause) as caught:
        fetch_materials_project()
    assert KEY not in "".join(traceback.format_exception(caught.value)) + caplog.text


@pytest.mark.parametrize(
    "options", [{"api_key": "old-style-key"}, {"elements": "LiFe"}, {"count": 0}, {"min_sites": 5, "max_sites": 2}]
)
def test_bad_options_send_no_query(server, options):
    with pytest.raises(InputError):
        fetch_materials_project(**options)
    assert not server.queries


def test_the_command_writes_a_table_that_the_others_read(tmp_path):
    path = tmp_path / "mp.parquet"
    result = CliRunner().invoke(main, ["fetch-mp", "-o", str(path), "--elements", "Fe", "--count", "5"])
    assert result.exit_code == 0, result.output
    assert pd.read_parquet(path).attrs["database_version"] == VERSION
    assert KEY not in result.output + str(pd.read_parquet(path).attrs)
    table, direct = read_table(path, "formation_energy_per_atom"), fetch_materials_project(elements="Fe", count=5)
    assert table.id.tolist() == direct.material_id.tolist()
    assert table.target.tolist() == direct.formation_energy_per_atom.tolist()
    assert_same(table.structure[4], direct.structure[4])


def test_a_failed_command_keeps_the_earlier_file(server, tmp_path):
    server.faults = [None, "cut"]
    (path := tmp_path / "mp.parquet").write_text("earlier")
    assert CliRunner().invoke(main, ["fetch-mp", "-o", str(path)]).exit_code == 2
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
