def test_a_misspelt_key_parameter_does_not_list_other_operations(api):
    answer = api.get("/operations?idempotency_key=unused")
    assert (answer.status_code, answer.json()["code"]) == (422, "invalid_parameters")
    assert answer.json()["detail"] == "Unknown parameter 'idempotency_key'. Ask with ?key=KEY."
