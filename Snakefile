# The include directive would forget which rule is the default target.
workflow.include("workflow/Snakefile", overwrite_default_target=True)
