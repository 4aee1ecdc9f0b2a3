import json
import subprocess
import sys
from functools import partial
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

from tests.figures import crop, encode
from tests.serving import KEY, bearer
from trispectra import schemas
from trispectra.api.examples import EXAMPLES


def test_the_docs_page_uploads_a_file_offline_with_other_parts_blank(api, browser, tmp_path):
    (file := tmp_path / "crop.png").write_bytes(crop(0, "ni"))
    origin, requested = str(api.base_url).rstrip("/"), []
    with browser.new_page() as page:
        page.on("request", lambda request: requested.append(request.url))
        page.goto(f"{origin}/docs")
        page.get_by_role("button", name="Authorize").first.click()
        page.locator(".auth-container input").fill(KEY)
        page.get_by_role("button", name="Apply credentials").click()
        page.locator(".close-modal").click()

        def execute(operation, **fields):
            block = page.locator(f"[id$='-{operation}'].opblock")
            block.locator(".opblock-summary-control").click()
            block.locator("tr[data-property-name=ni] input[type=file]").set_input_files(file)
            for name, text in fields.items():
                block.locator(f"tr[data-property-name={name}] input[type=text]").fill(text)
                page.wait_for_timeout(600)  # The page takes typed text after a pause.
            with page.expect_response(lambda reply: reply.request.method == "POST") as reply:
                block.get_by_role("button", name="Execute").click()
            assert reply.value.ok, reply.value.text()
            expect(block.locator(".live-responses-table")).to_contain_text("modalities")
            return json.loads(reply.value.text())

        enrolled = execute("enrol", identity="visitor-17")
        assert (enrolled["modalities"], enrolled["camera"]) == (["ni"], None)
        assert execute("query")["matches"][0]["identity"] == "visitor-17"
    assert [url for url in requested if not url.startswith((origin, "data:"))] == []


def test_every_operation_has_a_description_an_example_and_its_errors(empty_api):
    for path, operations in empty_api.ok("GET", "/openapi.json")["paths"].items():
        for operation in operations.values():
            text, _, example = operation["description"].partition("```sh")
            assert len(text.split()) > 2
            assert "curl" in example
            (success,) = (each for code, each in operation["responses"].items() if code < "300")
            assert "example" in success.get("content", {}).get("application/json", ["example"])
            assert ("401" in operation["responses"]) == (path not in ("/healthz", "/readyz"))


def test_the_examples_fit_their_schemas():
    for name, example in EXAMPLES.items():
        outer, *inner = (getattr(schemas, part) for part in name.split("_") if part)
        model = outer[inner[0]] if inner else outer
        assert model.model_validate(example).model_dump(mode="json") == example


def test_schemathesis_finds_no_server_error_and_no_undeclared_status(api, tmp_path):
    api.enrol_people(3)
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{api.base_url}/openapi.json",
    ]
    options = [
        "--checks=not_a_server_error,status_code_conformance",
        "--phases=coverage,fuzzing",
        "--max-examples=20",
    ]
    result = subprocess.run(
        [*command, *options, "--seed=0", "--header", f"Authorization: Bearer {KEY}"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_querys_reply_is_exactly_its_schema(api):
    """It is written without building that model."""
    api.enrol("v", {"rgb": crop(0)}, camera="gate")
    reply = api.post("/query", files={"rgb": crop(0), "ni": encode(Image.new("L", (64, 128)))})
    answer = schemas.Answer.model_validate_json(reply.text)
    assert (len(answer.matches), len(answer.skipped)) == (1, 1)
    assert answer.model_dump_json() == reply.text


def test_an_operation_declares_the_errors_that_it_gives_and_no_others(api):
    roles = {
        role: api.ok("POST", "/keys", json={"name": role, "roles": [role]})
        for role in ["enrol", "search"]
    }
    for pattern, operations in api.ok("GET", "/openapi.json")["paths"].items():
        path = pattern.format(id=999, identity="nobody", camera="gate")
        for method, operation in operations.items():
            content = operation.get("requestBody", {}).get("content", {})
            body = content.get("application/json", {}).get("example")
            send = partial(api.request, method, path, json=body)
            given = {send(headers=bearer(each["key"])).status_code for each in roles.values()}
            given |= {send().status_code, send(headers=bearer("unknown")).status_code}
            if content:
                given.add(api.request(method, path, json="x" * 20_000).status_code)
            declared = set(map(int, operation["responses"]))
            assert given <= declared, (method, pattern)
            certain = {401, 403, 415} | ({404} if pattern != path else set())
            assert declared & certain <= given, (method, pattern)
