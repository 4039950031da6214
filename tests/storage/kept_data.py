"""The rows and tables that the kept models are fitted on."""

import numpy as np

from tests.helpers import blobs

_rng = np.random.default_rng(0)
X, Y = blobs(18, columns=3, distance=3)
X = X.round(2)
UNIT = (1 / (1 + np.exp(-X))).round(2)
THREE = {"X": X.tolist(), "y": np.array(["é", "b", "=c"])[Y].tolist()}
TWO = {"X": X.tolist(), "y": (np.arange(18) % 3 == 0).tolist()}
SPARSE = {"X": (X * (_rng.random(X.shape) < 0.5)).tolist(), "y": Y.tolist(), "as": "sparse"}
NUMBERS = {"X": X.tolist(), "y": (X @ [1, -2, 0.5] + Y).round(2).tolist()}
SHARES = {"X": UNIT.tolist(), "y": Y.tolist()}
AMOUNTS = {"X": X.tolist(), "y": (Y + UNIT[:, 0]).tolist()}
FAMILIES = ["gaussian", "bernoulli", "poisson", "exponential", "gamma", "multinomial"]
FAMILIES += ["multinomial", "categorical"]
MIXED = [
    [x[0], int(x[1] > 0), int(5 * u[0]), u[1], u[2], int(4 * u[1]), 1 + k % 3, "uvw"[k % 4 % 3]]
    for k, (x, u) in enumerate(zip(X.tolist(), UNIT.tolist(), strict=True))
]


def _csv():
    lines = ["size;price;day;town;member;note;w;y"]
    for k in range(40):
        size = "" if k == 5 else f"{_rng.normal() + k % 2:.2f}".replace(".", ",")
        price, day = int(np.exp(2 * _rng.normal() + 3)), f"{1 + k % 28}/{1 + k % 12}/{2020 + k % 3}"
        town, member = ["Oslo", "Köln", "Lyon", ""][k % 7 % 4], ["yes", "no"][k % 3 % 2]
        lines.append(f"{size};{price} kg;{day};{town};{member};x;{1 + k % 3};{'ab'[k % 2]}")
    return {"table": "\n".join(lines) + "\n", "name": "table.csv"}


LIBSVM = {
    "table": "".join(
        f"{k % 3} {1 + k % 3}:{_rng.random() + 0.5:.2f} {5 + k % 4}:{_rng.normal():.2f}\n"
        for k in range(24)
    ),
    "name": "table.svm",
}
CSV = _csv()
PLAIN = {
    "table": "a,b,y\n" + "".join(f"{x[0]},{x[1]},{k % 2}\n" for k, x in enumerate(X.tolist())),
    "name": "table.csv",
}
GAPS = [[None if (k + j) % 5 == 0 else x for j, x in enumerate(row)] for k, row in enumerate(MIXED)]
OVERLAPPING = {"X": X.tolist(), "y": (np.arange(18) // 2 % 3 * 1.0).tolist()}
DENSE_LIBSVM = {
    "table": "".join(f"{2 * (k % 2) - 1} 0:{x[0]} 1:{x[1]}\n" for k, x in enumerate(X.tolist())),
    "name": "table.svm",
}
FLAGS = {"sep": "|", "decimal": ",", "encoding": "cp1252", "header": False, "dates": "mdy"}
FLAGS |= {"na": ["-9"], "numeric": ["2"]}


def headless_table():
    """With over 100 rows, a category that is seen once is rare."""
    lines = []
    for k in range(102):
        skewed = "-9" if k == 7 else f"{1.07**k:.1f}".replace(".", ",")
        region = "OC" if k == 9 else ["NA", "EU", "AS"][k % 7 % 3]
        lines.append(f"{skewed}|{k % 4}|{1 + k % 12}/{1 + k % 11}/2020|{region}|{'abc'[k % 5 % 3]}")
    return {"table": "\n".join(lines) + "\n", "name": "table.csv"}


def words_table():
    """Each word and cycle that a model relies on and does not store."""
    missing = ["", "na", "n/a", "n.a.", "nan", "null", "?", "<na>", "nat", "\\n", "#n/a", "#na"]
    missing += ["#null!", "#div/0!", "#value!", "#ref!", "#num!", "#name?"]
    often = ["none", "nil", "missing", "unknown", "-", "--", "\u2013", "—", ".", ".."]
    columns = {
        "number": [*missing, *often, "1.5", "(2)", "3-", "1,200.5", "$5", "1e2"],
        "category": [*missing, *often],
        "town": ["Köln", "KO\u0308LN", "a  b", "A b", "1.0", "+1", "007", "7"],
        "invisible": ["Oslo", *(f"Os{c}lo" for c in "\u200b\u200e\u200f\u2060\ufeff"), "Bern"],
        "word": ["true", "false", "yes", "no", "t", "f"],
        "letter": ["y", "n", "1", "0", "Y"],
        "day": ["2020-01-05 07:30", "3 Mar 68", "June 9, 69 5:00 PM", "14.07.2021", "25/12/2022"],
        "time": ["9:30", "1:15 PM", "36:15:00", "0:05", "23:59"],
        "share": ["5%", "12.5%", "80%", "1%"],
        "y": ["a", "b", "b"],
    }
    rows = [[cells[k % len(cells)] for cells in columns.values()] for k in range(68)]
    return {
        "table": "".join("\t".join(row) + "\n" for row in [columns, *rows]),
        "name": "table.tsv",
    }


def declared_table():
    """Declared levels, a declared date format with a zone, and the errors that format 2 added."""
    errors = "spill! calc! field! blocked! connect! busy! unknown! error! external! python!"
    errors += " timeout! getting_data nv wert! bezug! zahl! valeur! nombre! nom? n/d ¡div/0!"
    errors += " ¡valor! ¡ref! ¡num!"
    amounts = [*(f"#{word}" for word in errors.split()), *map(str, range(12))]
    types = ["string", "{aa,Aa,AA,NA,Other}", "date 'yy-MM-dd HH:mmZ'", "{NA,EU}"]
    header = "".join(f"@attribute {n} {kind}\n" for n, kind in zip("xgty", types, strict=True))
    rows = [
        f"{amount},{['aa', 'Aa', 'AA', 'NA', 'Other'][k % 5]},"
        f"'21-02-{1 + k % 12:02} {k % 24:02}:30+0{9 - (k % 7 == 0)}00',{['NA', 'EU'][k % 3 % 2]}\n"
        for k, amount in enumerate(amounts)
    ]
    return {"table": f"@relation r\n{header}@data\n{''.join(rows)}", "name": "table.arff"}


PRICES = {
    "table": "a,w,y\n"
    + "".join(
        f'{k / 20},{1 + k % 3},"${1000 * np.exp(k / 12 + k % 3 / 9):,.2f}"\n' for k in range(60)
    ),
    "name": "table.csv",
}


CURVE = {
    "table": "a,b,y\n"
    + "".join(f"{k / 10},{k * 7 % 11},{'ab'[(k > 25) ^ (k * 7 % 11 > 7)]}\n" for k in range(60)),
    "name": "table.csv",
}


SENTINELS = {
    "table": "a,y\n"
    + "".join(f"{-999 if k % 9 == 0 else k},{'ab'[k > 9]}\n" for k in range(20)).replace(
        "7,", "7.5,"
    ),
    "name": "table.csv",
}


def shops_table():
    """A category of over 100 levels, of which one is common, and a text."""
    words = ["Late", "so-so!", "É", "ok", "late"]
    rows = [
        f"{k % 6},{'s' * (k % 50 > 0)}{k // 2 % 104 * (k % 3 > 0) or ''},"
        f"{words[k % 5]} {words[k % 7 % 4]},{k % 3 + k % 5 // 3},{k % 5 * 1.5 + k // 2 % 4}\n"
        for k in range(330)
    ]
    return {"table": "t,shop,said,y,z\n" + "".join(rows), "name": "table.csv"}


RECORDS = {
    "X": {
        "size": [None if k % 5 == 0 else x for k, x in enumerate(X[:, 0].tolist())],
        "town": ["Lima" if k == 4 else ["Oslo", "Köln", "?"][k % 3] for k in range(18)],
        "note": list(range(18)),
        "price": X[:, 1].tolist(),
        "rate": X[:, 2].tolist(),
    },
    "y": Y.tolist(),
    "as": "records",
}


def claims_table():
    """The noise in z depends on both columns. The one missing cell would separate y."""
    rng = np.random.default_rng(1)
    rows = [
        f"{'' if k == 3 else k % 29},{'uv'[k % 2]},{k % 70},{'ab'[k % 7 % 2]},"
        f"{rng.normal() * 9 ** (k % 2 + k % 29 / 29):.2f}\n"
        for k in range(200)
    ]
    return {"table": "a,b,g,y,z\n" + "".join(rows), "name": "table.csv"}
