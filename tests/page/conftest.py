import pytest

from support.browsers import opened, running_chromium


@pytest.fixture(scope="package")
def browser(sample):
    """It ends with these tests, as Playwright keeps an event loop running, beside which no other can."""
    with running_chromium(sample) as running:
        yield running


@pytest.fixture
def page(browser, en_client):
    with opened(browser, en_client.base_url) as page:
        yield page
