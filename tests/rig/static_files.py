from servestatic.middleware import ServeStaticMiddleware


class IndexedOnce(ServeStaticMiddleware):
    """Each test client builds the middleware anew, and would index every static file again."""

    index = {}

    def add_files_from_finders(self):
        if not self.index:
            super().add_files_from_finders()
            IndexedOnce.index = self.files
        self.files = self.index
