RUN_NETWORKS = [name for names in NETWORK_MB for name in names]

# One rule for each analysis, and for the bundle. Snakemake empties a folder before it is made again.
for product in PRODUCTS:

    rule:
        name:
            product
        input:
            unpack(lambda w, product=product: product_plan(product).files(experiment(w))),
        output:
            directory(layout.product(product)),
        log:
            layout.log(product, "experiment"),
        conda:
            ENVIRONMENT
        threads: network_threads(experiment) if product in RUN_NETWORKS else 1
        resources:
            **(network_needs(product, experiment) if product in RUN_NETWORKS else needs(8000, 60)),
        params:
            product=product,
            job=lambda w, product=product: product_plan(product).job(experiment(w)),
        script:
            "../scripts/{params.product}.py"
