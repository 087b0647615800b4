import html

LISTS = (
    *("/audit/", "/audit/export.csv", "/approvals/", "/approvals/?show=history&", "/runs/", "/tools/", "/allowances/"),
    *("/agents/", "/budgets/", "/policy/", "/policy/1/whole/", "/evals/", "/evals/mutants/"),
)


def test_no_list_passes_over_a_filter_in_silence(site):
    site.apply()
    pages = site.pages(site.user("root", "approvers", admin=True))
    for path in LISTS:
        answer = pages.get(f"{path if '?' in path else path + '?'}<who>=bo")
        assert (answer.status_code, "This list has no filter" in answer.text) == (400, True), path
        assert "<who>" in html.unescape(answer.text) and "<who>" not in answer.text
    for address, cause in {
        "/approvals/?state=approved": "no filter",
        "/runs/?agent=reader&agent=writer": "only once",
    }.items():
        answer = pages.get(address)
        assert (answer.status_code, cause in answer.text) == (400, True), address
    for address in ("/runs/?page=2&who=", "/agents/?page=2", "/approvals/?show=mine&voted=a&voted=b"):
        assert pages.get(address).status_code == 200, address
    assert "could not be applied" in pages.get("/admin/gateway/tool/?who=bo", follow=True).text
