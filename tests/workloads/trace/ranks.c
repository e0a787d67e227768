/* Two MPI ranks play ping-pong, and then sum. */
#include <mpi.h>

int main(int argc, char **argv)
{
	double numbers[100] = {0};
	int rank, sum;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int i = 0; i < 20; i++) {
		if (i % 2 == rank)
			MPI_Send(numbers, 100, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD);
		else
			MPI_Recv(numbers, 100, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD,
			         MPI_STATUS_IGNORE);
	}
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	MPI_Finalize();
	return sum != 1;
}
