"""MkDocs, which does not rewrite the paths in raw HTML."""

from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from powerpost.publish.targets.base import Target, get_text_setting, is_false, parse_config


class MkDocs(Target):
    name = "mkdocs"
    engine = "MkDocs"
    config_names = ("mkdocs.yml", "mkdocs.yaml")
    content_directory_name = "docs"

    @cached_property
    def config(self) -> dict[str, Any]:
        config = super().config
        base_name = get_text_setting(config, "INHERIT")
        return parse_config(self.root / base_name) | config if base_name else config

    @cached_property
    def _docs_directory(self) -> Path:
        return (self.root / get_text_setting(self.config, "docs_dir", "docs")).resolve()

    @cached_property
    def _blogs(self) -> dict[Path, Path]:
        """The `blog_dir` of each instance of Material's blog plugin, by its `post_dir`."""
        plugins = self.config.get("plugins") or []
        blogs = {}
        for entry in plugins if isinstance(plugins, list) else [plugins]:
            for name, settings in (entry if isinstance(entry, dict) else {str(entry): {}}).items():
                settings = settings if isinstance(settings, dict) else {}
                if name in ("blog", "material/blog") and not is_false(settings.get("enabled")):
                    blog = get_text_setting(settings, "blog_dir", "blog")
                    posts = get_text_setting(settings, "post_dir", "{blog}/posts").replace("{blog}", blog)
                    blogs[(self._docs_directory / posts).resolve()] = (self._docs_directory / blog).resolve()
        return blogs

    @property
    def _is_blog_post(self) -> bool:
        return any(map(self.post_directory.is_relative_to, self._blogs))

    def is_site_page(self) -> bool:
        return self.post.syntax == "markdown" and self.post_directory.is_relative_to(self._docs_directory)

    def get_default_asset_directory(self) -> Path:
        if self._is_blog_post:
            return self._docs_directory / "assets" / "powerpost"
        return super().get_default_asset_directory()

    def resolve_site_url(self, asset: Path) -> str:
        for post_directory, blog_directory in self._blogs.items():
            if asset.is_relative_to(post_directory):  # the plugin publishes these one level up
                asset = blog_directory / asset.relative_to(post_directory)
        if self.is_site_page():
            path = self.compute_published_path(asset, self._docs_directory)
            if self._is_blog_post:  # it also appears on index pages at other depths
                return f"{self._get_base_path()}/{quote(path)}"
        # guide.md is served as guide/, a level below its files.
        is_index = self.post.path.stem in ("index", "README")
        is_flat = is_index or is_false(self.config.get("use_directory_urls"))
        return ("" if is_flat else "../") + super().resolve_site_url(asset)

    def _get_base_path(self) -> str:
        site_url = self.config.get("site_url")
        site_url = site_url[-1] if isinstance(site_url, list) and site_url else site_url  # !ENV's default
        if not (isinstance(site_url, str) and "://" in site_url):
            self.notes.add(
                "`site_url` is not set, so figures are linked from /; set it if the site has a sub-path"
            )
            return ""
        return quote(urlsplit(site_url).path.rstrip("/"), safe="%/")
