Imports System
Imports System.Threading.Tasks

' Each kind of method that the compiler generates throws an exception of its own type, once.
Public Module Till
    Public Sub Main()
        Attempt(Sub() CheckoutAsync().Wait())
        Attempt(Capturing(1))
        Attempt(Plain())
        Attempt(Sub() Waiting(1)().Wait())
    End Sub

    Private Async Function CheckoutAsync() As Task
        Await Task.Yield()
        Throw New TimeoutException()
    End Function

    Private Function Capturing(number As Integer) As Action
        Return Sub() Throw New FormatException(number.ToString())
    End Function

    Private Function Plain() As Action
        Return Sub() Throw New OverflowException()
    End Function

    Private Function Waiting(number As Integer) As Func(Of Task)
        Return Async Function()
                   Await Task.Delay(number)
                   Throw New RankException()
               End Function
    End Function

    Private Sub Attempt(action As Action)
        Try
            action()
        Catch ignored As Exception
        End Try
    End Sub
End Module
