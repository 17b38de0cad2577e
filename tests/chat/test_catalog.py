import pytest

from groundqa.chat.catalog import listed_models, resolve_model
from groundqa.chat.client import ChatModel
from groundqa.errors import InputError
from groundqa.settings import Settings
from tests.support.chat_server import ChatServer

ENDPOINT = 'endpoint = "http://localhost:8000/v1"'


def test_a_listed_model_has_its_own_endpoint_name_and_key(home, monkeypatch):
    monkeypatch.setenv("LAB_KEY", " sk-lab\n")
    text = f'[models."qwen2.5"]\n{ENDPOINT}\nmodel = "Qwen/VL"\nkey_variable = "LAB_KEY"\n'
    (home / "models.toml").write_text(text + '[models."hf:a/b"]\n', "utf-8-sig", newline="\r\n")
    endpoint = resolve_model("qwen2.5", Settings(), listed_only=True)
    assert (endpoint.url, endpoint.model) == ("http://localhost:8000/v1", "Qwen/VL")
    assert endpoint.key.get_secret_value() == "sk-lab"
    assert "sk-lab" not in repr(endpoint)
    assert listed_models(Settings()) == ["qwen2.5", "hf:a/b"]


def test_the_openai_key_never_goes_to_a_listed_endpoint(home, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "sk-hosted")
    with ChatServer(["hi"]) as server:
        (home / "models.toml").write_text(f'[models.local]\nendpoint = "{server.url}"')
        ChatModel(resolve_model("local", Settings())).complete([])
    assert "sk-hosted" not in str(server.headers[0])


def test_other_names_use_the_environment_except_on_a_server(monkeypatch):
    with pytest.raises(InputError, match="set OPENAI_API_KEY"):
        resolve_model("gpt-4o-mini", Settings())
    monkeypatch.setenv("OPENAI_API_KEY", "sk-hosted")
    assert resolve_model("gpt-4o-mini", Settings()).url == "https://api.openai.com/v1"
    with pytest.raises(InputError, match="not listed"):
        resolve_model("gpt-4o-mini", Settings(), listed_only=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[models.m]\nkey = sk-secret", "not valid TOML"),
        ('[models.m]\nkey = "sk-secret"', "needs an endpoint"),
        (f'[models.m]\n{ENDPOINT}\napi_key = "sk-secret"', "api_key: unknown key"),
        (f"[models.m2.5]\n{ENDPOINT}", "with the quotes"),
        (f'[models.m]\n{ENDPOINT}\nkey_variable = "sk-secret"', "is not set"),
        (f'[models.m]\n{ENDPOINT}\nkey = "sk-secret\\n2"', "no key has"),
        (f'[models.m]\n{ENDPOINT}\nkey = "sk-secret"\nkey_variable = "K"', "keep one"),
        ('[models.m]\nendpoint = "localhost:8000"', "not a URL"),
        ('[models.m]\nendpoint = "http://me:sk-secret@localhost"', "no password"),
        (f'[models."hf:m"]\n{ENDPOINT}', "leave its table empty"),
        (f'[models.m]\n{ENDPOINT}\nreasoning_effort = "low"', "`request` table"),
        (f"[models.m]\n{ENDPOINT}\nrequest.max_tokens = 9", "beside endpoint"),
        (f"[models.m]\n{ENDPOINT}\nrequest.seed = nan", "not JSON compliant"),
        (f"[models.m]\n{ENDPOINT}\ninput_price = 1", "both input_price and output_price"),
        (f'[models.m]\n{ENDPOINT}\npoints = "yx"', "thousand-yx"),
        (f'default_author = "n"\n[models.m]\n{ENDPOINT}', "list that model"),
        ('default_author = "hf:m"\n[models."hf:m"]', "with an endpoint"),
        (f'[models.m]\n{ENDPOINT}\ndefault_author = "m"', "above the first table"),
        ("version = 2", "upgrade"),
        ("a = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_catalog_is_explained_without_its_keys(home, text, cause):
    (home / "models.toml").write_text(text)
    with pytest.raises(InputError, match=cause) as raised:
        resolve_model("m", Settings())
    assert "sk-secret" not in str(raised.value)
