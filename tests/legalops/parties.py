"""A register with counterparties, for the high-risk tools."""

from tests.office import GROUP

ADDRESS = "legal@counterparty.example"
HEADER = "number,title,counterparty,group,end_date,renewal_term,notice_period,notice_opens,notice_email"
ROWS = [
    f"C-1,Maintenance,Acme {{key}} Ltd,{GROUP},2027-02-28,1 year,90 days,,{ADDRESS}",
    f"SILENT,Cleaning,,{GROUP},2027-02-28,1 year,90 days,,",
    f"EARLY,Lease,Acme,{GROUP},2027-02-28,1 year,90 days,120 days,{ADDRESS}",
    f"MISSED,Hosting,Acme,{GROUP},2026-11-30,1 year,90 days,,{ADDRESS}",
    f"OPEN,Advice,Acme,{GROUP},perpetual,,30 days,,{ADDRESS}",
    f"FIN-1,Loan,Bank,Finance,2027-02-28,1 year,90 days,,{ADDRESS}",
]
TOOLS = ["send_notice", "terminate_contract", "request_payment", "request_signature", "undo_operation"]


def with_parties(office, import_rows):
    import_rows(*ROWS, header=HEADER)
    office.agent, office.token = office.add_agent("legal-agent", tools=TOOLS)
    office.second = office.user("second-manager", member_of=[GROUP], manages=[GROUP])
    return office
