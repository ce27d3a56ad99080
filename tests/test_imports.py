import grimp


def test_no_module_imports_itself_through_others():
    graph = grimp.build_graph("hedgerow", "hedgerow_service", cache_dir=None)
    imports = [(m, i) for m in graph.modules for i in graph.find_modules_directly_imported_by(m)]
    assert len(imports) > 100
    assert [(module, its) for module, its in imports if graph.chain_exists(its, module)] == []
