"""What is taken for a secret, what stands for it, and how it comes back."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from trimtab.config.yaml_text import parse_yaml
from trimtab.errors import HostError, InputError
from trimtab.measure.settings.commands import Antagonist, Command
from trimtab.support import masking
from trimtab.support.homes import without_homes
from trimtab.support.masking import STAND_IN, map_texts, redacted, revealed
from trimtab.support.options import Download

S = "c4nary"
GITHUB = "ghp_" + "a1" * 18


@pytest.fixture(autouse=True)
def quick_and_forgetful(monkeypatch):
    monkeypatch.setattr(masking, "fingerprint", lambda value: masking.hashlib.sha1(value.encode()).hexdigest()[:10])
    monkeypatch.setattr(masking, "_values", {})
    monkeypatch.setattr(masking, "_variables", set())


def dump(given):
    return Command.checked(given, "here").model_dump(exclude_defaults=True)


@pytest.mark.parametrize(
    "given",
    [
        *(
            {"run": ["x", word]}
            for word in (f"--password={S}", f"--apiKey={S} b;c", f"PGPASSWORD={S}", f"-Ddb.pass={S}")
        ),
        *({"run": ["x", flag, S]} for flag in ("--token", "--requirepass", "--api-key", "-passwd", "--auth", "--key")),
        *({"run": ["x", f"{scheme}:{S}@db/a"]} for scheme in ("postgres://me", "redis://", "https://me")),
        {"run": ["x", f"https://a.example/b?n=1&access_token={S}&m=2"]},
        {"run": ["x", "-H", f"Authorization: Bearer {S}", "-H", f"X-Api-Key: {S}2"]},
        {"run": ["x", "-d", f'{{"user": "me", "password": "{S}"}}']},
        {"run": ["/usr/bin/curl", "-su", f"me:{S}"]},
        {"run": ["mysql", "-ume", f"-p{S}"]},
        {"run": ["x"], "client": {"run": ["redis-benchmark", "-a", S], "port": 1}},
        {"run": ["x", "--password", S], "setup": ["y", S], "cleanup": ["y", "-z", S]},
        {"run": ["sh", "-c", f"A=1 TOKEN={S} x --secret '{S} 2' | curl -s -u me:{S}3 --opts=auth={S}4"]},
        {"run": ["x"], "ENV": {"HF_TOKEN": S, "AWS_SECRET_ACCESS_KEY": f"/{S}+/", "DB": f"host=a password={S}1"}},
        {"run": ["x"], "env": {"MINE": f"A9x{S}7Qp2Lm4Zr8Tt"}},
        {"run": ["x", "--password={p}"], "scan": {"p": [S, f"{S}2"]}},
        {"run": ["x", "{token}", "{flag}"], "scan": {"token": [S], "flag": [f"--password={S}2"]}},
    ],
)
def test_a_secret_is_masked_and_the_program_gets_it_unchanged(given):
    masked = dump(given)
    assert S not in str(masked)
    assert dump(masked) == masked
    assert map_texts(masked, revealed) == {key.lower(): value for key, value in given.items()}


@pytest.mark.parametrize(
    "line",
    [
        "x --max-tokens 512 --tokenizer gpt2 --eos-token </s> --keys 1000 --key-size 32 --keyspace big",
        "sort --key 2 --key=2,2n -k 3 --sort-key name",
        "x264 --pass 1 --passes 2 --author me --auth none --no-password in --password-stdin in",
        "x --password-file pw --key server.pem --token-file=a --secret ./secret --credentials /etc/x/y",
        "ssh -p 22 git@a.example http://a.example:80/b@c",
        "mysql -P3306 -u me",
        "x --password $PASSWORD --token=${TOKEN} ${env:1}",
    ],
)
def test_harmless_settings_stay(line):
    for words in (line.split(), ["sh", "-c", line]):
        assert dump({"run": words}) == {"run": words}
    assert redacted(line) == line


def test_harmless_variables_stay():
    variables = {"TOKENIZERS_PARALLELISM": "false", "OMP_NUM_THREADS": "4", "MAX_TOKENS": "9", "USE_AUTH": "1"}
    variables |= {"LD_PRELOAD": "/usr/lib/x86/libjemalloc2", "SSH_AUTH_SOCK": "/tmp/a/b", "PWD": "/srv/a"}
    assert dump({"run": ["x"], "env": variables})["env"] == variables


def test_only_the_secret_of_a_script_is_masked():
    [*_, script] = dump({"run": ["sh", "-c", f"TOKEN={S} curl -u me:{S}2 -n 3 {GITHUB}"]})["run"]
    assert STAND_IN.sub("*", script) == "TOKEN=* curl -u me:* -n 3 *"


@given(st.lists(st.lists(st.sampled_from([*" ='\":@a{}", "--token", "://", "curl", "-u", "-c", S])).map("".join)))
def test_masking_is_undone_exactly_and_done_only_once(words):
    masked = dump({"run": ["x", *words]})
    assert list(map(revealed, masked["run"])) == ["x", *words]
    assert dump(masked) == masked


def test_a_value_is_declared_secret_or_taken_from_the_environment(monkeypatch):
    text = f"run: [x, '{{secret:{S}}}', 'a{{env:MINE}}b']\nenv:\n  A: {{env:MINE}}\n  TOKEN: '{{env:MINE}}'"
    masked = dump(parse_yaml(text, "here"))
    assert S not in str(masked)
    with pytest.raises(HostError, match="the variable MINE is not set"):
        map_texts(masked, revealed)
    monkeypatch.setenv("MINE", "plain")
    assert map_texts(masked, revealed) == {"run": ["x", S, "aplainb"], "env": {"A": "plain", "TOKEN": "plain"}}
    assert redacted("it is plain") == "it is {env:MINE}"


def test_other_options_and_their_errors_hold_no_secret():
    assert S not in str(Antagonist.model_validate(["x", "--token", S]))
    assert S not in str(Antagonist.model_validate(f"x --token {S}"))
    assert S not in Download(url=f"https://me:{S}@a.example/t.csv", sha256="0" * 64).url
    with pytest.raises(InputError, match="url") as error:
        Download.checked(yaml.safe_load(f"url: ftp://me:{S}@a.example"), "here")
    assert S not in str(error.value)


def test_output_loses_secrets_but_no_number(monkeypatch):
    monkeypatch.setenv("INHERITED_TOKEN", "from-the-shell")
    dump({"run": ["x", "--password", S, "--secret", "1234", "--token", "123456"]})
    numbers = '{"elapsed_s": 1234, "tokens": 123456, "key": 7}'
    output = redacted(f"wrong: {S}. from-the-shell {GITHUB}\n> Authorization: Basic bWU6YzRuYXJ5\n{numbers}")
    assert STAND_IN.sub("*", output) == f"wrong: *. MASKED MASKED\n> Authorization: Basic MASKED\n{numbers}"


def test_homes(monkeypatch):
    monkeypatch.setenv("HOME", "/u/ada")
    text = "/u/ada/a --b=/home/bob/c /gpfs/home/eve /u/adam/d data/home/e http://a.example/home/f"
    assert without_homes(text) == "~/a --b=~/c ~ /u/adam/d data/home/e http://a.example/home/f"
