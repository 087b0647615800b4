"""The example document system's records, and the synthetic ones that it starts with."""

from typing import Literal

from pydantic import BaseModel, Field

TypeName = Literal["purchase_order", "invoice"]
Status = Literal["posted", "blocked", "resubmitted", "cancelled"]


class DocumentType(BaseModel):
    name: TypeName
    description: str


class DocumentTypes(BaseModel):
    types: list[DocumentType]


class Partner(BaseModel):
    """Only strings, so that a masked copy still fits the output schema."""

    name: str
    tax_id: str
    bank_account: str


class Summary(BaseModel):
    document_id: str
    document_type: TypeName
    status: Status
    rejection_code: str | None = Field(description="Why it was blocked, if it ever was.")
    partner: Partner


class BlockedDocuments(BaseModel):
    documents: list[Summary]


class Document(Summary):
    amount: str = Field(description="An exact decimal.")
    currency: str
    issued_on: str = Field(description="As YYYY-MM-DD.")


class Rejection(BaseModel):
    document_id: str
    rejection_code: str
    reason: str
    remedy: str


class Change(BaseModel):
    document_id: str
    status: Status


SEED = [
    "CREATE TABLE types (name TEXT PRIMARY KEY, description TEXT)",
    "CREATE TABLE partners (name TEXT PRIMARY KEY, tax_id TEXT, bank_account TEXT)",
    "CREATE TABLE rejections (rejection_code TEXT PRIMARY KEY, reason TEXT, remedy TEXT)",
    """CREATE TABLE documents (document_id TEXT PRIMARY KEY, document_type TEXT, status TEXT, rejection_code TEXT,
        partner_name TEXT, amount TEXT, currency TEXT, issued_on TEXT)""",
    """INSERT INTO types VALUES
        ('purchase_order', 'An order placed with a supplier. Ids start with PO-.'),
        ('invoice', 'A bill from a supplier. Ids start with INV-.')""",
    """INSERT INTO partners VALUES
        ('Example Supplier A', 'TAX-EXAMPLE-0001', 'ACCOUNT-EXAMPLE-0001'),
        ('Example Supplier B', 'TAX-EXAMPLE-0002', 'ACCOUNT-EXAMPLE-0002'),
        ('Example Supplier C', 'TAX-EXAMPLE-0003', 'ACCOUNT-EXAMPLE-0003')""",
    """INSERT INTO rejections VALUES
        ('cost_centre_closed', 'The cost centre was closed for the period.', 'Have it reopened, then resubmit.'),
        ('price_mismatch', 'The price differs from the order by over 2%.', 'Confirm the price, then resubmit.'),
        ('no_goods_receipt', 'No goods receipt matches the invoice.', 'Record the receipt, then resubmit.')""",
    """INSERT INTO documents VALUES
        ('PO-1001', 'purchase_order', 'posted', NULL, 'Example Supplier A', '1250.00', 'USD', '2026-11-02'),
        ('PO-1002', 'purchase_order', 'blocked', 'cost_centre_closed', 'Example Supplier B', '480.50', 'USD',
            '2026-11-16'),
        ('PO-1003', 'purchase_order', 'posted', NULL, 'Example Supplier C', '9200.00', 'EUR', '2026-11-20'),
        ('INV-2001', 'invoice', 'blocked', 'price_mismatch', 'Example Supplier A', '1340.00', 'USD', '2026-11-30'),
        ('INV-2002', 'invoice', 'blocked', 'no_goods_receipt', 'Example Supplier C', '9200.00', 'EUR', '2026-12-04'),
        ('INV-2003', 'invoice', 'posted', NULL, 'Example Supplier B', '75.25', 'USD', '2026-12-07')""",
]
