from stipend import Usage, report_usage, task


@task
def greet(input: dict[str, str]) -> dict[str, str]:
    # Report what you spend yourself. The host counts calls to a configured provider.
    report_usage(Usage(input=10, output=5))
    return {"greeting": f"Hello, {input['name']}!"}
