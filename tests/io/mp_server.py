"""A stand-in for the Materials Project's summary endpoint, on loopback."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from string import ascii_lowercase
from urllib.parse import parse_qsl, urlsplit

from .samples import triclinic

KEY = "k3y" * 10 + "ab"
VERSION = "2026.04.13"
_SPECIES = [("Li", "O"), ("Li", "Fe", "O"), ("Na", "Cl"), ("Li", "Fe", "O", "O")]
_GNOME = "gnome_r2scan_statics"


def _alphabetic(name):
    """The server's form of an id: mp-149 is mp-aaaaaaft."""
    number = name.removeprefix("mp-")
    if not number.isdigit():
        return "mp-" + number.rjust(8, "a")
    return "mp-" + "".join(ascii_lowercase[int(number) // 26**power % 26] for power in reversed(range(8)))


DOCUMENTS = [
    {
        "material_id": _alphabetic(f"mp-{100 + number if number < 24 else 10**7 + number}"),
        "batch_id": _GNOME if number >= 24 else "other",
        "structure": triclinic(number, _SPECIES[number % 4]).as_dict(),
        "formation_energy_per_atom": None if number == 6 else -number / 10,
        "energy_above_hull": number % 3 / 10,
        "elements": _SPECIES[number % 4],
    }
    for number in range(27)
]


def _matches(document, query):
    def words(name):
        return set(filter(None, query.get(name, "").split(",")))

    return (
        words("elements") <= set(document["elements"])
        and not words("exclude_elements") & set(document["elements"])
        and int(query.get("nsites_min", 0)) <= len(document["elements"]) <= int(query.get("nsites_max", 99))
        and document["energy_above_hull"] <= float(query.get("energy_above_hull_max", 99))
        and document["material_id"] in map(_alphabetic, words("material_ids") or [document["material_id"]])
        and document["batch_id"] != query.get("batch_id_not_eq")
    )


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, content, cut=False):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)

    def do_GET(self):
        address = urlsplit(self.path)
        if address.path == "/heartbeat":
            return self.answer(200, {"version": "99.0.0", "db_version": VERSION, "access_controlled_batch_ids": []})
        query = dict(parse_qsl(address.query))
        self.server.queries.append(query)
        fault = self.server.faults.pop(0) if self.server.faults else None
        if (key := self.headers["x-api-key"]) != KEY:
            return self.answer(401, {"detail": f"Invalid key {key}"})
        if isinstance(fault, int):
            return self.answer(fault, {"detail": f"Trouble with {key}"})
        if max(len(query.get(name, "")) for name in ("elements", "exclude_elements")) > 60:
            return self.answer(422, {"detail": [{"loc": ["query", "elements"], "msg": "at most 60 characters"}]})
        if fault == "html":
            return self.answer(200, b"<html>Sign in to the network</html>")
        matches = [document for document in DOCUMENTS if _matches(document, query)]
        start = int(query.get("_skip", 0)) - (fault == "overlap")
        page = matches[start : start + int(query["_limit"]) - (fault == "short")]
        data = [{name: document[name] for name in query["_fields"].split(",")} for document in page]
        return self.answer(200, {"data": data, "meta": {"total_doc": len(matches)}}, cut=fault == "cut")


class Server(ThreadingHTTPServer):
    """``faults`` says what goes wrong with the next requests; ``queries`` records them."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.faults, self.queries, self.address = [], [], f"http://127.0.0.1:{self.server_port}/"
