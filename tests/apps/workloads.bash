# Workloads of real applications, for the tests and for benchmarks. Needs BUILD.
#
# prepare_workload NAME makes the input in the current folder, for two threads or WORKLOAD_THREADS,
# and sets two arrays:
#   WORKLOAD          the command, which can be run there any number of times
#   WORKLOAD_OUTPUTS  the files that it writes, which like its stdout are the same on every run

export WORKLOAD_NAMES=(gromacs graphicsmagick blis openblas lapack fftw)
WORKLOAD_CALLER=$BUILD/tests/programs/gcc/libraries

# openmp_library FOLDER/FILE: prints the path of the OpenMP build, whichever is the default.
openmp_library() {
    local path
    for path in /usr/lib/*/"$1"; do
        [[ -e $path ]] && echo "$path" && return
    done
    echo "$1 is not installed" >&2
    return 1
}

# prepare_gromacs [STEPS]
prepare_gromacs() {
    local molecules
    cat >water.mdp <<-END
		nsteps = ${1:-200}
		dt = 0.002
		coulombtype = PME
		tcoupl = v-rescale
		tc-grps = System
		tau-t = 0.1
		ref-t = 300
		ld-seed = 1
		gen-vel = yes
		gen-seed = 1
	END
    export GMX_MAXBACKUP=-1 GMX_NO_QUOTES=1
    # It pins its threads itself.
    unset OMP_PROC_BIND
    gmx -quiet solvate -cs spc216.gro -box 4 -o water.gro || return
    molecules=$(grep -c OW water.gro)
    cat >water.top <<-END
		#include "oplsaa.ff/forcefield.itp"
		#include "oplsaa.ff/spce.itp"
		[ system ]
		Water
		[ molecules ]
		SOL $molecules
	END
    gmx -quiet grompp -f water.mdp -c water.gro -p water.top -o water.tpr || return
    WORKLOAD=(gmx -quiet mdrun -s water.tpr -ntmpi 1 -ntomp "$OMP_NUM_THREADS" -reprod)
    WORKLOAD_OUTPUTS=(confout.gro ener.edr)
}

# prepare_lammps CELLS CHARGE STEPS: conda-forge's, in $CONDA, since Debian's has no OpenMP styles.
prepare_lammps() {
    WORKLOAD=("$CONDA/bin/lmp" -suffix omp -log none -in "$BENCH/melt.lammps"
        -var cells "$1" -var charge "$2" -var steps "$3")
}

# prepare_graphicsmagick [SIZE]
prepare_graphicsmagick() {
    gm convert -size "${1:-2400x1600}" gradient:red-blue -swirl 270 input.ppm || return
    WORKLOAD=(gm convert input.ppm -gaussian 0x2 -resize 150% -rotate 10 output.ppm)
    WORKLOAD_OUTPUTS=(output.ppm)
}

# prepare_caller SCENARIO LIBRARY ARGUMENT...
prepare_caller() {
    local library
    library=$(openmp_library "$2") || return
    # LAPACK must find the BLAS of its own build.
    export LD_LIBRARY_PATH=${library%/*}
    WORKLOAD=("$WORKLOAD_CALLER" "$1" "$library" "${@:3}")
}

# The next two, and prepare_fftw, may be given the number of calls.
prepare_blis() {
    prepare_caller dgemm blis-openmp/libblas.so.3 1500 1500 1500 "${1:-8}"
}

prepare_openblas() {
    prepare_caller dgemm openblas-openmp/libopenblas.so.0 1500 1500 1500 "${1:-8}"
}

prepare_lapack() {
    prepare_caller lapack openblas-openmp/liblapack.so.3 1200
}

prepare_fftw() {
    WORKLOAD=("$WORKLOAD_CALLER" fft 4096 256 "${1:-100}" 1)
}

# shellcheck disable=SC2034 # the caller reads both
prepare_workload() {
    WORKLOAD=() WORKLOAD_OUTPUTS=()
    export OMP_NUM_THREADS=${WORKLOAD_THREADS:-2}
    "prepare_$1" "${@:2}" >prepare.log 2>&1 && return
    cat prepare.log >&2
    return 1
}
