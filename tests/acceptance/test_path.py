from tests.rig import THROUGH_DJANGO


def test_these_tests_take_the_path_that_was_asked_for(alice):
    """Only Django's handler runs the middleware that adds this header."""
    for response in (alice.http.get("/api/agents"), alice.http.get("/api/inbox"), alice.rpc("tools/list")):
        assert response.is_success
        assert ("Cross-Origin-Opener-Policy" in response.headers) == bool(THROUGH_DJANGO)
