#!/usr/bin/env bash
# Drives spargo-solve as a user does. Usage: spargo-solve.sh PROGRAM [MPI_LAUNCHER]
set -euo pipefail
program=$(realpath "$1")
launcher=${2:-}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
launch=()

fail() {
  echo "FAILED at line ${BASH_LINENO[-2]}: $1"
  cat out err
  exit 1
}

# exits STATUS ARGUMENT... runs the program, into the files out and err.
exits() {
  local status=0
  "${launch[@]}" "$program" "${@:2}" >out 2>err </dev/null || status=$?
  [[ $status == "$1" ]] || fail "exit status $status, not $1: ${launch[*]} spargo-solve ${*:2}"
}

holds() { grep -qE -- "$2" "$1" || fail "no '$2' in $1"; }

is_one_object() { [[ $(wc -l <out) == 1 && $(<out) == '{"'*'}' ]] || fail "the output is not one JSON object"; }

# solution_is EXPRESSION... checks each column of x.mtx against an awk expression in the row i, which counts from 1.
solution_is() {
  awk "NR == 2 { n = \$1 } NR > 2 { i = NR - 2; wrong += NF != $# || !((\$1 - ($1))^2 + (\$2 - (${2:-0}))^2 < 1e-10) }
       END { exit wrong || n == 0 || i != n }" x.mtx || fail "x is not $*"
  rm x.mtx
}

# The matrix (-1, 2, -1), and right-hand sides whose solutions are known.
{
  printf '%%%%MatrixMarket matrix coordinate real symmetric\n40 40 79\n1 1 2\n'
  for i in {2..40}; do printf '%d %d -1\n%d %d 2\n' "$i" $((i - 1)) "$i" "$i"; done
} >a.mtx
printf '%%%%MatrixMarket matrix coordinate real general\n40 1 1\n40 1 41\n' >b.mtx
printf '%%%%MatrixMarket matrix coordinate complex general\n40 1 1\n40 1 41 -82\n' >complex.mtx
printf '%%%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 1,5\n' >comma.mtx
printf '%%%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 nan\n' >nan.mtx
# PETSc binary: the 1 by 1 matrix 2, and the vector 8.
printf '\0\x12\x7b\x50\0\0\0\1\0\0\0\1\0\0\0\1\0\0\0\1\0\0\0\0\x40\0\0\0\0\0\0\0' >system
printf '\0\x12\x7b\x4e\0\0\0\1\x40\x20\0\0\0\0\0\0' >>system
printf '\xef\xbb\xbf# saved on Windows\r\npc = chebyshev\r\npc.degree = 2\r\n' >run.options

# Every method that --help lists under a heading.
methods() { "$program" --help | awk "/^[A-Z]/ { is_in = /^$1/ } is_in && /^  [a-z]/ { print \$1 }"; }
mapfile -t solvers < <(methods Solvers)
mapfile -t preconditioners < <(methods Preconditioners)

check_on_any_ranks() {
  exits 0 a.mtx --output x.mtx --rtol 1e-11 --repeat 2 --json --view
  is_one_object
  holds out '"rows": 40, "nonzeros": 118, "solver": ".+", "converged": true, "reason": "converged", "iterations": [1-9]'
  holds out '"relative_residual": [0-9].*"setup_seconds": [0-9].*"solve_seconds": [0-9].*"description": ".*\\n'
  solution_is 'i * (41 - i) / 2'
  exits 0 a.mtx --rhs complex.mtx --output x.mtx --rtol 1e-11
  solution_is i '-2 * i'
  exits 0 system --output x.mtx
  solution_is 4
  exits 0 a.mtx --info --json
  is_one_object
  holds out '"columns": 40, "nonzeros": 118, "abs_sum": 158, "longest_row": 3, "symmetric": true'
  exits 0 --problem elasticity --size 4
  holds out 'converged +yes'

  exits 0 a.mtx --solver fgmres --pc schwarz --pc.overlap 2 --pc.local ilu --pc.local.fill 1 --view --rhs b.mtx \
    --output x.mtx --rtol 1e-11
  holds out '^  .*Schwarz: overlap 2'
  holds out '^    ILU\(1\)'
  solution_is i
  SPARGO_OPTIONS='--solver gmres --pc none' exits 0 --options run.options a.mtx --pc.degree=5
  holds out 'solver +GMRES with Chebyshev\(5\)'

  exits 0 --problem poisson --size 8 --profile --stacks stacks --report page.html
  holds out 'calls +ms.*event'
  holds stacks '^total;.*spargo::krylov::solve;.* [0-9]+$'
  for part in 'class=sparsity' '<polyline' 'level 1: [0-9]+ rows' 'class=flame'; do holds page.html "$part"; done
  exits 0 a.mtx --info --report page.html
  holds page.html 'd="M0 0.5h2M0 1.5h3M1 2.5h3.*M38 39.5h2"'

  exits 0 a.mtx --compare --rtol 1e-11 --rhs b.mtx --output x.mtx --json
  is_one_object
  solution_is i
  holds out '"comparison": \[\{"options": ("[^"]+"), "converged": true.*"fastest": \1\}'
  holds out '"--solver cg --pc ic --rtol 1e-11", "converged": true'
  read -ra fastest < <(sed -E 's/.*"fastest": "(.*)".*/\1/' out)
  exits 0 a.mtx "${fastest[@]}"

  exits 1 a.mtx --pc none --max-iterations 2 --json
  holds out '"converged": false, "reason": "iteration limit".*"iterations": 2,'
  exits 2 comma.mtx --json
  [[ ! -s out && $(grep -c 'comma.mtx:3: the value "1,5"' err) == 1 ]] || fail "the error is not printed just once"
}

check_on_any_ranks

for choice in cg:CG gmres:GMRES fgmres:GMRES bicgstab:BiCGStab; do
  exits 0 a.mtx --rhs b.mtx --output x.mtx --rtol 1e-11 --solver "${choice%:*}" --pc jacobi
  holds out "solver .*${choice#*:}.*Jacobi"
  solution_is i
done
((${#solvers[@]} >= 10 && ${#preconditioners[@]} >= 10)) || fail "--help lists too few methods"
for solver in "${solvers[@]}"; do
  exits 0 a.mtx --rhs complex.mtx --output x.mtx --rtol 1e-10 --solver "$solver"
  solution_is i '-2 * i'
done
for pc in "${preconditioners[@]}" "${solvers[@]}"; do
  exits 0 a.mtx --rhs b.mtx --output x.mtx --rtol 1e-10 --solver fgmres --pc "$pc" --block-size 2
  solution_is i
done
exits 0 a.mtx --solver fgmres --block-size 2 --view --pc field-split --pc.field1 cg --pc.field1.pc amg \
  --pc.field1.pc.bottom direct
holds out 'level 0: 20 rows, sparse LU'
exits 0 --problem poisson --size 8 --pc amg --pc.smoother chebyshev --pc.smoother.pc ic --view
holds out 'Chebyshev\(3\) on .*(IC|Cholesky)'

# A named multigrid gets the block size and the rigid-body modes, as the automatic one does.
iterations() { exits 0 "$@" && grep '^iterations' out; }
[[ $(iterations --problem elasticity --size 6) == $(iterations --problem elasticity --size 6 --solver cg --pc amg) ]] ||
  fail "the composed solver differs from the automatic one"

exits 1 --problem poisson --size 8 --compare --compare-seconds 1e-9 --max-iterations 1
holds out 'no time was left'

# Names and comments from the input stay text on the page.
name='<img src=x onerror="a">&{0}.mtx'
sed '1a % </pre><script>alert(1)</script>' a.mtx >"$name"
exits 0 "$name" --report page.html
holds page.html '<h1>&#60;img src=x onerror=&#34;a&#34;&#62;&#38;\{0\}.mtx</h1>'
holds page.html '&#60;/pre&#62;&#60;script&#62;alert\(1\)'
! grep -qE '<(script|img|link)|https?:|url\(' page.html || fail "the page holds markup from the input, or a link"

exits 0 a.mtx --pc chebyshev --monitor
holds out Chebyshev
holds err '^iteration 1: relative residual'
exits 0 a.mtx --output /dev/stdout
holds out '^%%MatrixMarket matrix array real general'
holds out '^rows +40'
exits 0 nan.mtx --info --json
holds out '"abs_sum": null'
exits 0 --help
holds out --repartition
(
  unset OMP_PROC_BIND
  exits 0 a.mtx
  [[ ! -s err ]] || fail "a plain run prints to standard error"
)

# refuses MESSAGE ARGUMENT...
refuses() {
  exits 2 "${@:2}"
  holds err "$1"
}
refuses 'name a matrix'
refuses 'absent.mtx: cannot open' absent.mtx
refuses 'NaN' nan.mtx
refuses 'square' b.mtx
refuses 'not a vector' a.mtx --rhs a.mtx
refuses '1 rows where 40' a.mtx --rhs system
refuses 'whole blocks of 3' a.mtx --block-size 3
refuses 'no such folder' a.mtx --output absent/x.mtx
refuses 'sor' a.mtx --pc sor
refuses 'rtol' a.mtx --rtol nan
refuses 'less than 1' a.mtx --rtol 1e8
refuses 'Did you mean --json' --jsno a.mtx
refuses 'Did you mean --pc.local.fill' absent.mtx --pc schwarz --pc.local ilu --pc.fill 1
refuses 'restart is an option of .*gmres' a.mtx --solver cg --restart 5
refuses 'petsc-hypre.md' a.mtx -ksp_type cg
refuses 'it is the input' a.mtx --report a.mtx
refuses 'requires --size' --problem poisson

if [[ -n $launcher ]]; then
  lacks_metis=$("$program" a.mtx --repartition 2>&1 | grep -c 'needs a build with METIS' || true)
  launch=("$launcher" -n 3)
  check_on_any_ranks
  exits 0 a.mtx --rhs b.mtx --output x.mtx --rtol 1e-11 --solver fgmres --pc schwarz --pc.ranks-per-subdomain 2 \
    --pc.local cg --pc.local.rtol 0.1 --pc.local.pc jacobi
  solution_is i
  if ((lacks_metis == 0)); then
    exits 0 a.mtx --rhs b.mtx --output x.mtx --rtol 1e-11 --repartition
    solution_is i
    exits 0 --problem elasticity --size 4 --repartition
  fi
fi
echo "All passed."
