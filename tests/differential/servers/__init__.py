from tests.differential.servers import browser, databases, everything, files, reference, services

SERVERS = {
    "filesystem": files.FILESYSTEM,
    "git": files.GIT,
    "memory": reference.MEMORY,
    "sequential-thinking": reference.THINKING,
    "time": reference.TIME,
    "everything": everything.OVER_STDIO,
    "everything-http": everything.OVER_HTTP,
    "everything-sse": everything.OVER_SSE,
    "playwright": browser.PLAYWRIGHT,
    "duckdb": databases.DUCKDB,
    "sqlite-on-sdk-1.6": databases.SQLITE,
    "atlassian": services.ATLASSIAN,
    "notion": services.NOTION,
    "github": services.GITHUB,
}
