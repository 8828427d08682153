usage:
  mandatory-flags:
    desc: First install trimtab itself, with pip, into the environment that runs Snakemake. The rules call it.
    flags: ""
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
