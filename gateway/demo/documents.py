"""An example system of purchase orders and invoices with synthetic data, as an MCP server on stdio."""

from pathlib import Path
from sqlite3 import Connection
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from gateway.demo.document_records import (
    SEED,
    BlockedDocuments,
    Change,
    Document,
    DocumentType,
    DocumentTypes,
    Partner,
    Rejection,
    Status,
    Summary,
    TypeName,
)
from gateway.demo.hosting import ADDS, OVERWRITES, READS, State, serve

DocumentId = Annotated[str, Field(description="A document's id, such as PO-1002 or INV-2001.")]


class Documents:
    """Each method is a tool, and its docstring is what a model reads."""

    def __init__(self, path: Path) -> None:
        self._state = State(path, SEED)

    def list_document_types(self) -> DocumentTypes:
        """List the kinds of document that the system holds. It shows no records."""
        with self._state.reading() as database:
            return DocumentTypes(types=[DocumentType(**row) for row in database.execute("SELECT * FROM types")])

    def list_blocked_documents(
        self,
        document_type: Annotated[TypeName | None, Field(description="Only this kind. Leave it out for all.")] = None,
    ) -> BlockedDocuments:
        """List the blocked documents with their rejection codes and partners. With none, the list is empty."""
        with self._state.reading() as database:
            rows = database.execute(
                "SELECT document_id FROM documents "
                "WHERE status = 'blocked' AND document_type = coalesce(?, document_type) ORDER BY rowid",
                (document_type,),
            )
            return BlockedDocuments(documents=[Summary(**dict(_document(database, row[0]))) for row in rows])

    def explain_rejection(self, document_id: DocumentId) -> Rejection:
        """Say why a document was blocked and what to do. One that is unknown or was never blocked is an error."""
        with self._state.reading() as database:
            code = _document(database, document_id).rejection_code
            row = database.execute("SELECT * FROM rejections WHERE rejection_code = ?", (code,)).fetchone()
        if row is None:
            raise ToolError(f"{document_id} was never blocked. Call list_blocked_documents to see those that are.")
        return Rejection(document_id=document_id, **row)

    def get_order_status(self, document_id: DocumentId) -> Document:
        """Read the full record of one order or invoice, with its amount and partner. An unknown id is an error."""
        with self._state.reading() as database:
            return _document(database, document_id)

    def resubmit_document(self, document_id: DocumentId) -> Change:
        """Send a blocked document for posting again, once only. One that is unknown or not blocked is an error."""
        return self._unblock(document_id, "resubmitted")

    def cancel_document(self, document_id: DocumentId) -> Change:
        """Cancel a blocked document for good. One that is unknown or not blocked is an error."""
        return self._unblock(document_id, "cancelled")

    def _unblock(self, document_id: str, status: Status) -> Change:
        with self._state.writing() as database:
            if (current := _document(database, document_id).status) != "blocked":
                raise ToolError(
                    f"{document_id} is already {current}, so nothing changed. Only a blocked document can be {status}."
                )
            database.execute("UPDATE documents SET status = ? WHERE document_id = ?", (status, document_id))
        return Change(document_id=document_id, status=status)


def _document(database: Connection, document_id: str) -> Document:
    row = database.execute(
        "SELECT * FROM documents JOIN partners ON name = partner_name WHERE document_id = ?", (document_id,)
    ).fetchone()
    if row is None:
        raise ToolError(f"There is no document {document_id!r}. Check the id, or call list_blocked_documents.")
    return Document(**row, partner=Partner(**row))


def build(path: Path) -> MCPServer:
    documents, server = Documents(path), MCPServer("documents", version="1", log_level="WARNING")
    server.add_tool(documents.list_document_types, title="List document types", annotations=READS)
    server.add_tool(documents.list_blocked_documents, title="List blocked documents", annotations=READS)
    server.add_tool(documents.explain_rejection, title="Explain a rejection", annotations=READS)
    server.add_tool(documents.get_order_status, title="Read a document", annotations=READS)
    server.add_tool(documents.resubmit_document, title="Resubmit a document", annotations=ADDS)
    server.add_tool(documents.cancel_document, title="Cancel a document", annotations=OVERWRITES)
    return server


if __name__ == "__main__":
    serve(build, __doc__)
