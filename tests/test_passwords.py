import pytest

from pipeline.passwords import redacted, without_password


@pytest.mark.parametrize("password", ["word", "p@ss", "a/b", "12/34", "it's", "two words"])
def test_an_address_loses_all_of_its_password(password):
    assert (
        without_password(f"mysql+pymysql://ann:{password}@db:3306/x") == "mysql+pymysql://ann:***@db:3306/x"
    )
    assert (
        without_password(f"postgresql://db/x?password={password}&a=1") == "postgresql://db/x?password=***&a=1"
    )


def test_running_text_loses_its_passwords_and_nothing_else():
    text = "a=postgresql://ann:{0}@db:5432/x b=me@home 'postgresql://db/x?password={0}' https://me:{0}@host"
    assert redacted(text.format("p@s/s")) == text.format("***")


@pytest.mark.parametrize("hide", [redacted, without_password])
@pytest.mark.parametrize("uri", ["http://localhost:5000/a@b", "https://host:443/@b", "sqlite:////a:b@c.db"])
def test_an_address_without_a_password_is_kept(hide, uri):
    assert hide(uri) == uri
