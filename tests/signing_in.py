"""Users who sign in over REST, with a cookie."""

import httpx

PASSWORD = "a few plain words"


def cookie_client(service):
    return httpx.Client(base_url=f"{service.url}/api/v1", headers={"X-Requested-With": "test"}, trust_env=False)


def signed_in(service, name, role):
    client, link = cookie_client(service), service.post("/users", {"name": name, "role": role})["link"]
    assert client.post("/session/link", json={"secret": link.split("/")[-1], "password": PASSWORD}).is_success
    return client
